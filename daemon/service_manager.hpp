#pragma once

// What the daemon says to systemd. Nothing is sent unless systemd has asked to be told.

#include "base/log.hpp"
#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

bool has_service_manager();
void tell_systemd(const std::string& state, const Log& log);
/// For `systemctl status`.
void show_status(const std::string& text);

/// Leaves one descriptor in systemd's store for the service's next process.
Result<> store_descriptor(int fd);
/// What the last process left, if anything. The store forgets it.
UniqueFd take_stored_descriptor();

}  // namespace verbena
