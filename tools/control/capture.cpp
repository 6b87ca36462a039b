#include "tools/control/capture.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>

#include "backend/capture/pcapng.hpp"
#include "tools/control/order_client.hpp"

namespace verbena::control {
namespace {

namespace pcapng = capture::pcapng;

std::atomic<int> connection_to_stop{-1};

/// The daemon then sends what it still has, and closes. A second signal ends this process.
void stop_at_signal(int connection) {
  connection_to_stop = connection;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {
    const int saved = errno;
    ::shutdown(connection_to_stop, SHUT_WR);
    errno = saved;
  };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

/// The file holds the guests' data, so a new one is for its owner alone.
Result<UniqueFd> open_output(const std::string& file) {
  UniqueFd output(file == "-" ? ::dup(STDOUT_FILENO)
                              : ::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
  if (!output) return system_failure("cannot write " + file);
  return output;
}

/// Writes whole blocks only, so that the file is valid however the daemon ends, and counts them.
class BlockWriter {
 public:
  BlockWriter(int output, std::uint64_t most_packets)
      : output_(output), most_packets_(most_packets) {}

  Result<> add(std::string_view bytes) {
    waiting_.append(bytes);
    std::size_t whole = 0;
    while (!is_full() && waiting_.size() - whole >= sizeof(pcapng::Head)) {
      const auto head = block_at<pcapng::Head>(whole);
      if (head.length < sizeof head) return failure("the daemon's capture is garbled");
      if (head.length > waiting_.size() - whole) break;
      if (head.type == pcapng::packet_type) ++packets_;
      if (head.type == pcapng::statistics_type) lost_ = block_at<pcapng::Statistics>(whole).lost;
      ends_with_count_ = head.type == pcapng::statistics_type;
      whole += head.length;
    }
    for (std::size_t written = 0; written < whole;) {
      const ssize_t count = ::write(output_, &waiting_[written], whole - written);
      if (count < 0) return system_failure("cannot write the capture");
      written += count;
    }
    waiting_.erase(0, whole);
    return {};
  }

  bool is_full() const { return packets_ == most_packets_; }
  bool is_complete() const { return is_full() || (ends_with_count_ && waiting_.empty()); }
  std::string summary() const {
    return fmt::format("{} packets captured, {} lost", packets_, lost_);
  }

 private:
  template <class Block>
  Block block_at(std::size_t offset) const {
    Block block;
    waiting_.copy(reinterpret_cast<char*>(&block), sizeof block, offset);
    return block;
  }

  int output_;
  std::uint64_t most_packets_;
  std::string waiting_;
  std::uint64_t packets_ = 0;
  std::uint64_t lost_ = 0;
  bool ends_with_count_ = false;
};

}  // namespace

Result<> run_capture(const CaptureOptions& options) {
  if (options.file == "-" && ::isatty(STDOUT_FILENO) != 0) {
    return failure("-w - writes pcapng, which a terminal cannot show; pipe it to `tshark -i -`");
  }
  auto connection = give_order(options.socket, capture_order,
                               {options.device, options.qp ? std::to_string(*options.qp) : "",
                                std::to_string(options.snap_length)});
  VERBENA_TRY(connection);
  auto output = open_output(options.file);
  VERBENA_TRY(output);
  stop_at_signal(connection->get());
  fmt::print(stderr, "verbena: capturing\n");

  BlockWriter writer(output->get(), options.count);
  std::vector<char> chunk(std::size_t{256} * 1024);
  Result<> written;
  while (written && !writer.is_full()) {
    const ssize_t count = ::recv(connection->get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) break;
    written = writer.add({chunk.data(), static_cast<std::size_t>(count)});
  }
  fmt::print(stderr, "verbena: {}\n", writer.summary());
  // Closing Wireshark is a way to stop.
  if (!written) return written.error().system_code == EPIPE ? Result<>{} : written;
  if (!writer.is_complete()) return failure("the daemon ended before it had sent all its packets");
  return {};
}

}  // namespace verbena::control
