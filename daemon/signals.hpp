#pragma once

#include <optional>

#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

enum class Order : std::uint8_t { stop, reload, report, restart };

/// The daemon's signals, as a descriptor to poll.
class Signals {
 public:
  /// Call it before the first thread starts. It also ignores SIGPIPE, and makes a guest memory
  /// file that shrinks end only its own VMM's connection.
  static Result<Signals> take_over();

  int fd() const { return fd_.get(); }
  std::optional<Order> next() const;

 private:
  explicit Signals(UniqueFd fd) : fd_(std::move(fd)) {}
  UniqueFd fd_;
};

}  // namespace verbena
