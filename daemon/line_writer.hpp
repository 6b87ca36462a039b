#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace verbena {

/// Writes lines to a descriptor from a thread of its own, so that a reader who stalls holds up
/// nobody. Lines that do not fit in the backlog are counted and left out.
class LineWriter {
 public:
  /// Makes the line that stands for those left out.
  using LossNote = std::function<std::string(std::uint64_t lost)>;

  static constexpr std::size_t backlog_bytes = 4 << 20;

  LineWriter(int fd, LossNote loss_note);
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  ~LineWriter() { finish(); }

  /// Writes the backlog, unless the reader takes nothing for a second. Later lines are lost.
  void finish();

  /// Any thread may call it.
  void write(const std::string& line);

 private:
  void drain();
  bool deliver(std::string_view text) const;

  int fd_;
  LossNote loss_note_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string backlog_;
  std::uint64_t lost_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace verbena
