#include "adapter/control/server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>

#include "adapter/control/order.hpp"

namespace verbena::control {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds client_patience{30};
constexpr std::chrono::seconds last_patience{2};
constexpr std::chrono::milliseconds accept_pause{100};

/// The socket's mode says the same, but a mode can be changed.
bool is_owner(const UniqueFd& socket) {
  const auto peer = peer_of(socket.get());
  return peer && (peer->uid == 0 || peer->uid == ::geteuid());
}

}  // namespace

Result<std::unique_ptr<Server>> Server::start(const std::string& path, DeviceRegistry& registry,
                                              bool allows_capture, const ThreadHook& hook,
                                              const Log& log) {
  auto listener = UnixListener::create(path, 0600);
  if (!listener) listener.error().message.insert(0, "control-socket: ");
  VERBENA_TRY(listener);
  return std::make_unique<Server>(std::move(*listener), registry, allows_capture, hook, log);
}

Server::Server(UnixListener listener, DeviceRegistry& registry, bool allows_capture,
               const ThreadHook& hook, const Log& log, SuccessorHandler successor_came)
    : listener_(std::move(listener)),
      registry_(registry),
      log_(log.named("control socket")),
      orders_(registry, allows_capture, log_),
      successor_came_(std::move(successor_came)),
      thread_(start_thread("verbena-control", hook, [this] { run(); })) {}

Server::~Server() {
  stopping_ = true;
  ::eventfd_write(registry_.bell(), 1);
  if (thread_.joinable()) thread_.join();
}

void Server::run() {
  for (bool ended = false; !ended;) {
    try {
      ended = stopping_;
      if (ended) return finish_orders();
      wait();
      accept();
      for (Client& client : clients_) advance(client);
      clients_.remove_if([](const Client& client) { return client.phase == Client::Phase::done; });
      orders_.advance();
    } catch (const std::exception& cause) {
      // A snapshot that does not fit in memory must not end the VMM.
      clients_.clear();
      log_.error("{}", cause.what());
    }
  }
}

// A capture's reader gets what was recorded, unless it takes too long.
void Server::finish_orders() {
  clients_.clear();
  orders_.stop_captures();
  const TimePoint deadline = Clock::now() + last_patience;
  while (!orders_.idle() && Clock::now() < deadline) {
    accepting_ = false;
    wait();
    orders_.advance();
  }
}

void Server::wait() {
  // Out of descriptors, the listener stays readable.
  std::vector<pollfd> watches{{registry_.bell(), POLLIN},
                              {accepting_ ? listener_.fd() : -1, POLLIN}};
  TimePoint until = accepting_ ? TimePoint::max() : Clock::now() + accept_pause;
  until = std::min(until, orders_.watch(watches));
  for (const Client& client : clients_) {
    pollfd& watch = watches.emplace_back(pollfd{client.socket.get()});
    if (client.phase == Client::Phase::reading) watch.events = POLLIN;
    if (client.phase == Client::Phase::writing) watch.events = POLLOUT;
    until = std::min(until, client.deadline);
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count();
  ::poll(watches.data(), watches.size(), until == TimePoint::max() ? -1 : std::max<int>(0, left));

  eventfd_t rings = 0;
  ::eventfd_read(registry_.bell(), &rings);
  auto watch = watches.end() - clients_.size();
  clients_.remove_if([&](const Client& /*client*/) { return (watch++->revents & POLLHUP) != 0; });
}

void Server::accept() {
  auto socket = listener_.accept(SOCK_NONBLOCK);
  accepting_ = socket || socket.error().system_code == EAGAIN;
  if (!socket) return;
  if (!is_owner(*socket)) return log_.warn("refused a client of another user");
  if (clients_.size() == max_clients) {
    // One that waits for the actors is not to blame, so it goes last.
    const auto idler = std::find_if(clients_.begin(), clients_.end(), [](const Client& client) {
      return client.phase != Client::Phase::waiting;
    });
    clients_.erase(idler != clients_.end() ? idler : clients_.begin());
  }
  clients_.push_back({std::move(*socket), Clock::now() + client_patience});
}

void Server::advance(Client& client) {
  if (client.phase == Client::Phase::reading) read_request(client);
  bool answered = client.inquiry.answered();
  if (client.inquiry.must_ask_again()) {
    client.inquiry = registry_.ask({.detailed = client.inquiry.detailed});
    answered = false;
  }
  const bool late = Clock::now() >= client.deadline;
  if (client.phase == Client::Phase::waiting && (late || answered)) {
    begin_answer(client, encode(std::exchange(client.inquiry, {}).snapshot()));
  } else if (late) {
    client.phase = Client::Phase::done;
  }
  if (client.phase == Client::Phase::writing) write_answer(client);
}

void Server::read_request(Client& client) {
  std::array<char, max_request_size> chunk{};
  const ssize_t count = ::recv(client.socket.get(), chunk.data(), chunk.size(), 0);
  if (count > 0) client.bytes.append(chunk.data(), count);
  if (successor_came_ && client.bytes == take_over_line) {
    client.phase = Client::Phase::done;
    return successor_came_(std::move(client.socket));
  }
  if ((count < 0 && errno != EAGAIN) || client.bytes.size() > max_request_size ||
      orders_.take(client.socket, client.bytes)) {
    client.phase = Client::Phase::done;
  }
  if (count != 0) return;

  const auto request = decode_request(client.bytes);
  if (!request) return begin_answer(client, std::string(version_line()));
  client.inquiry = registry_.ask(*request);
  client.phase = Client::Phase::waiting;
  client.deadline = Clock::now() + std::chrono::milliseconds(request->patience_ms);
}

void Server::begin_answer(Client& client, std::string answer) {
  client.bytes = std::move(answer);
  client.phase = Client::Phase::writing;
  client.deadline = Clock::now() + client_patience;
}

void Server::write_answer(Client& client) {
  const std::string_view rest = std::string_view(client.bytes).substr(client.sent);
  const ssize_t count = ::send(client.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (count > 0) client.sent += count;
  if ((count < 0 && errno != EAGAIN) || client.sent == client.bytes.size()) {
    client.phase = Client::Phase::done;
  }
}

}  // namespace verbena::control
