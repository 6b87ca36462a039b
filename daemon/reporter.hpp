#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "adapter/include/verbena.h"
#include "base/log.hpp"
#include "daemon/line_writer.hpp"

namespace verbena {

/// All that the daemon says: events as JSON lines on standard output, and the log on standard
/// error. Any thread may call it, and no call blocks.
class Reporter {
 public:
  Reporter();

  void log(LogLevel level, std::string_view line);

  void event(std::string_view name);
  void device_event(std::string_view name, const std::string& device);
  void renamed(const std::string& device, const std::string& old_name);
  void failed(std::string_view name, const std::string& cause);
  /// `pid` is that of the other daemon.
  void succession(std::string_view name, std::uint64_t pid, std::chrono::nanoseconds pause);
  void gid_changed(const std::string& device, const verbena_gid_event& change);
  void found(const std::string& device, const verbena_finding& finding);
  void stats(const std::string& device, const verbena_stats& counts);
  /// Writes what is left, for a process that ends with no destructor run.
  void finish();

 private:
  LineWriter events_;
  LineWriter log_;
};

}  // namespace verbena
