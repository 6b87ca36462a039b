#pragma once

#include <list>
#include <thread>

#include "adapter/control/order_desk.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"
#include "base/unix_socket.hpp"

namespace verbena::control {

/// The control socket, on a thread of its own that blocks only in poll: no client and no actor
/// can hold up another client. End it before the workers.
class Server {
 public:
  static constexpr std::size_t max_clients = 16;

  /// `registry` must outlive it.
  static Result<std::unique_ptr<Server>> start(const std::string& path, DeviceRegistry& registry,
                                               bool allows_capture, const ThreadHook& hook,
                                               const Log& log);
  /// Gets the socket of a client that has sent `take_over_line`, on the server's thread.
  using SuccessorHandler = std::function<void(UniqueFd)>;
  Server(UnixListener listener, DeviceRegistry& registry, bool allows_capture,
         const ThreadHook& hook, const Log& log, SuccessorHandler successor_came = {});
  ~Server();

 private:
  struct Client {
    enum class Phase : std::uint8_t { reading, waiting, writing, done };

    UniqueFd socket;
    TimePoint deadline;  // of this phase
    Phase phase = Phase::reading;
    std::string bytes;  // the request, and then the answer
    std::size_t sent = 0;
    Inquiry inquiry;
  };

  void run();
  void wait();
  void finish_orders();
  void accept();
  void advance(Client& client);
  void read_request(Client& client);
  static void begin_answer(Client& client, std::string answer);
  static void write_answer(Client& client);

  UnixListener listener_;
  DeviceRegistry& registry_;
  Log log_;
  OrderDesk orders_;
  SuccessorHandler successor_came_;
  std::list<Client> clients_;  // oldest first
  bool accepting_ = true;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace verbena::control
