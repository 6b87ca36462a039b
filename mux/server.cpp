#include "mux/server.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "mux/sender_pool.hpp"
#include "mux/stream.hpp"

namespace verbena::mux {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds sweep_period{5};
constexpr int turn_length = 64;  // messages from one source before the others are served

/// What an epoll event is about. Clients have the numbers after these.
enum Source : std::uint64_t { stop_signal, new_client, incoming_mad, sent_mad, first_client };

class Server {
 public:
  Server(MadPort& port, int listener, UniqueFd epoll, UniqueFd signal, Log log)
      : port_(port),
        listener_(listener),
        epoll_(std::move(epoll)),
        log_(std::move(log)),
        senders_(port, std::move(signal)) {}

  Result<> run(int stop) {
    VERBENA_TRY(watch(EPOLL_CTL_ADD, stop, stop_signal, EPOLLIN));
    VERBENA_TRY(watch(EPOLL_CTL_ADD, listener_, new_client, EPOLLIN));
    VERBENA_TRY(watch(EPOLL_CTL_ADD, port_.fd(), incoming_mad, EPOLLIN));
    VERBENA_TRY(watch(EPOLL_CTL_ADD, senders_.fd(), sent_mad, EPOLLIN));
    for (std::array<epoll_event, 64> events{};;) {
      const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(),
                                     std::chrono::milliseconds(sweep_period).count());
      if (count < 0 && errno != EINTR) return system_failure("epoll_wait");
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        if (event.data.u64 == stop_signal) return {};
        VERBENA_TRY(dispatch(event.data.u64, event.events));
      }
      if (Clock::now() >= next_sweep_) VERBENA_TRY(sweep());
    }
  }

 private:
  struct Client {
    Stream stream;
    std::optional<Message> sending;  // answers keep their order, so nothing is read meanwhile
    std::vector<Message> held;       // MADs; QEMU would take one for the answer to its send

    bool is_full() const { return stream.queued() + held.size() >= max_queued_per_client; }
    bool may_ask() const { return !sending && !is_full(); }
    void release() {
      for (const Message& mad : std::exchange(held, {})) stream.queue(mad);
    }
  };

  Result<> watch(int operation, int fd, std::uint64_t source, std::uint32_t events) {
    epoll_event event{events, {.u64 = source}};
    if (::epoll_ctl(epoll_.get(), operation, fd, &event) != 0) return system_failure("epoll_ctl");
    return {};
  }

  Result<> dispatch(std::uint64_t source, std::uint32_t events) {
    if (source == new_client) return accept();
    if (source == incoming_mad) return deliver();
    if (source == sent_mad) {
      for (const SenderPool::Sent& sent : senders_.take_finished()) finish_send(sent);
    } else if ((events & (EPOLLHUP | EPOLLERR)) != 0) {
      drop(ClientId{source}, "the connection was closed");
    } else {
      attend(ClientId{source});
    }
    return {};
  }

  Result<> sweep() {
    router_.expire(Clock::now());
    next_sweep_ = Clock::now() + sweep_period;
    return watch(EPOLL_CTL_MOD, listener_, new_client, EPOLLIN);
  }

  Result<> accept() {
    UniqueFd socket(::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && (errno == EMFILE || errno == ENFILE)) {
      log_.error("no descriptor is left for another client: raise `ulimit -n`");
      return watch(EPOLL_CTL_MOD, listener_, new_client, 0);  // until the next sweep
    }
    if (!socket) return {};
    if (clients_.size() == max_clients) {
      log_.error("refused a client: there are {} already", max_clients);
    } else if (watch(EPOLL_CTL_ADD, socket.get(), next_client_, EPOLLIN)) {
      log_.info("client {} connected", next_client_);
      clients_.emplace(ClientId{next_client_++}, Client{Stream(std::move(socket))});
    }
    return {};
  }

  Result<> deliver() {
    for (int turn = 0; turn < turn_length; ++turn) {
      auto received = port_.receive();
      VERBENA_TRY(received);
      if (!*received) break;
      const IncomingMad& incoming = **received;
      const Gid& peer = incoming.envelope.peer;
      const auto to = router_.route_incoming(incoming.local, peer, incoming.mad, Clock::now());
      if (!to) {
        log_.info("dropped a MAD from {}: it is for no client", to_string(peer));
      } else if (Client& client = clients_.at(to->client); client.is_full()) {
        log_.warn("dropped a MAD for {}: its client does not read", to_string(to->gid));
      } else {
        // Held at first, since a request may be waiting in the socket.
        client.held.push_back({.gid = to->gid,
                               .mad_length = mad_size,
                               .envelope = incoming.envelope,
                               .mad = incoming.mad});
        attend(to->client);
      }
    }
    return {};
  }

  void finish_send(const SenderPool::Sent& sent) {
    const auto found = clients_.find(sent.client);
    if (found == clients_.end()) return;
    Client& client = found->second;
    const Message request = *std::exchange(client.sending, std::nullopt);
    answer(client, request, outcome_of_send(request, sent.result));
    client.release();
    attend(sent.client);
  }

  Outcome outcome_of_send(const Message& request, const Result<>& result) const {
    if (result) return Outcome::ok;
    log_.warn("cannot send a MAD from {} to {}: {}", to_string(request.gid),
              to_string(request.envelope.peer), result.error().message);
    return Outcome::send_failed;
  }

  void attend(ClientId id) {
    const auto found = clients_.find(id);
    if (found == clients_.end()) return;
    if (const Result<> alive = exchange(id, found->second); !alive) drop(id, alive.error().message);
  }

  Result<> exchange(ClientId id, Client& client) {
    for (int turn = 0; turn < turn_length && client.may_ask(); ++turn) {
      auto message = client.stream.receive();
      VERBENA_TRY(message);
      if (!*message) break;
      const Message& request = **message;
      if (request.kind != Kind::request) return failure("it sent something other than a request");
      if (const auto outcome = carry_out(id, request)) {
        answer(client, request, *outcome);
      } else {
        client.sending = request;
      }
    }
    if (!client.sending) client.release();
    VERBENA_TRY(client.stream.flush());
    std::uint32_t events = 0;
    if (client.may_ask()) events |= EPOLLIN;
    if (client.stream.queued() > 0) events |= EPOLLOUT;
    return watch(EPOLL_CTL_MOD, client.stream.fd(), raw(id), events);
  }

  /// Empty while the MAD is being sent.
  std::optional<Outcome> carry_out(ClientId id, Message request) {
    if (request.request == Request::register_gid) return router_.register_gid(id, request.gid);
    if (request.request == Request::unregister_gid) return router_.unregister_gid(id, request.gid);
    if (request.request != Request::mad || request.mad_length > mad_size) return Outcome::invalid;

    std::fill(request.mad.begin() + request.mad_length, request.mad.end(), std::byte{});
    const auto peer =
        router_.route_outgoing(id, request.gid, request.envelope.peer, request.mad, Clock::now());
    if (!peer) return peer.error();
    request.envelope.peer = *peer;
    const Result<> started = senders_.start(id, request);
    if (started) return std::nullopt;
    return outcome_of_send(request, started);
  }

  static void answer(Client& client, Message request, Outcome outcome) {
    request.kind = Kind::response;
    request.outcome = outcome;
    client.stream.queue(request);
  }

  void drop(ClientId id, std::string_view cause) {
    if (clients_.erase(id) == 0) return;
    router_.drop(id);
    log_.info("client {} is gone, and its GIDs with it: {}", raw(id), cause);
  }

  MadPort& port_;
  int listener_;
  UniqueFd epoll_;
  Log log_;
  SenderPool senders_;
  Router router_;
  std::map<ClientId, Client> clients_;
  std::uint64_t next_client_ = first_client;
  Clock::time_point next_sweep_;
};

}  // namespace

Result<> serve(MadPort& port, int listener, int stop, const Log& log) {
  UniqueFd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_failure("epoll_create1");
  UniqueFd signal(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!signal) return system_failure("eventfd");
  return Server(port, listener, std::move(epoll), std::move(signal), log).run(stop);
}

}  // namespace verbena::mux
