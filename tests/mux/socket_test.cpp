// The server and the client over real sockets, with a port that the test plays.

#include <poll.h>
#include <sys/eventfd.h>

#include <filesystem>
#include <future>

#include "base/unix_socket.hpp"
#include "mux/client.hpp"
#include "mux/server.hpp"
#include "tests/catch.hpp"
#include "tests/mux/played_port.hpp"

namespace verbena::mux {
namespace {

void await(int fd, std::uint32_t events = POLLIN) {
  pollfd wanted{fd, static_cast<short>(events)};
  if (::poll(&wanted, 1, 60'000) != 1) FAIL("nothing came within a minute");
}

Message next_from(Stream& stream) {
  for (;; await(stream.fd())) {
    if (const auto message = stream.receive().value()) return *message;
  }
}

Message mad_request(const Gid& from, const Gid& to) {
  return {.gid = from, .mad_length = mad_size, .envelope = {.peer = to}, .mad = req_mad(1, to)};
}

struct Socket {
  Socket() { REQUIRE(::mkdtemp(folder.data()) != nullptr); }
  ~Socket() { std::filesystem::remove_all(folder); }
  std::string path() const { return socket_path(folder + "/mux", "rxe0", 1); }

  std::string folder = std::filesystem::temp_directory_path() / "verbena-XXXXXX";
  const Log log{LogLevel::off, {}};
  const Gid one = gid("10.0.0.1"), two = gid("10.0.0.2");
};

struct RunningMux : Socket {
  RunningMux() { start(); }
  ~RunningMux() { stop(); }

  void start() {
    stop_signal = UniqueFd(::eventfd(0, 0));
    socket.emplace(UnixListener::create(path()).value());
    served = std::async(std::launch::async,
                        [this] { return serve(port, socket->fd(), stop_signal.get(), log); });
  }
  void stop() {
    ::eventfd_write(stop_signal.get(), 1);
    CHECK(served.get());
    socket.reset();
  }

  static Outcome ask(Stream& stream, const Message& request) {
    stream.queue(request);
    REQUIRE(stream.flush());
    const Message answer = next_from(stream);
    REQUIRE(answer.kind == Kind::response);
    REQUIRE(answer.gid == request.gid);
    return answer.outcome;
  }
  Stream holder_of(const Gid& own) {
    Stream stream = Stream::connect(path()).value();
    REQUIRE(ask(stream, {.request = Request::register_gid, .gid = own}) == Outcome::ok);
    return stream;
  }

  PlayedPort port;
  std::optional<UnixListener> socket;
  UniqueFd stop_signal;
  std::future<Result<>> served;
};

/// A client, and all that it has heard.
struct Listener {
  explicit Listener(const Socket& socket)
      : client(socket.path(), socket.log, [this](const Message& mad) { mads.push_back(mad); }) {}

  Client::Answer answer() {
    return [this](const Result<>& result) {
      answers.push_back(result ? "ok" : result.error().message);
    };
  }
  Result<> exchange() {
    return client.read(now).and_then([this] { return client.write(now); });
  }
  void on_reply(std::size_t answer_count, std::size_t mad_count = 0) {
    while (answers.size() < answer_count || mads.size() < mad_count) {
      await(client.fd(), client.events());
      REQUIRE(exchange());
    }
  }

  Client::Time now;
  std::vector<Message> mads;
  std::vector<std::string> answers;
  Client client;
};

}  // namespace

TEST_CASE_METHOD(RunningMux, "the server speaks rdmacm-mux's bytes, however they are cut") {
  std::array<std::uint8_t, 720> bytes{};
  for (const std::size_t start : {0, 360}) std::copy_n(one.bytes.begin(), 16, &bytes[start + 8]);
  Stream stream = Stream::connect(path()).value();
  const std::size_t cut = GENERATE(1, 359, 361, 720);
  write_bytes(stream.fd(), std::as_bytes(std::span(bytes)).first(cut));
  holder_of(two);  // the server has seen the first part
  write_bytes(stream.fd(), std::as_bytes(std::span(bytes)).subspan(cut));

  for (const std::uint8_t error : {0, 2}) {
    std::vector<std::uint8_t> expected(bytes.begin(), bytes.begin() + 360);
    expected[0] = 1;
    expected[24] = error;
    const Message answer = next_from(stream);
    CHECK(std::memcmp(&answer, expected.data(), 360) == 0);
  }
}

TEST_CASE_METHOD(RunningMux, "each request is answered with its error code") {
  Stream first = holder_of(one);
  Stream second = holder_of(two);
  CHECK(raw(ask(second, {.request = Request::register_gid, .gid = one})) == 3);
  CHECK(raw(ask(second, {.request = Request::unregister_gid, .gid = one})) == 4);
  CHECK(raw(ask(second, {.request = Request{3}})) == 1);
  CHECK(raw(ask(second, {.gid = two, .mad_length = 257})) == 1);
  CHECK(raw(ask(second, mad_request(one, two))) == 4);
  CHECK(raw(ask(first, mad_request(one, two))) == 0);
}

TEST_CASE_METHOD(RunningMux, "a client that dies, or sends no request, loses its GIDs") {
  holder_of(one);
  Stream confused = holder_of(two);
  confused.queue({.kind = Kind::response});
  REQUIRE(confused.flush());
  await(confused.fd());
  CHECK_FALSE(confused.receive());
  holder_of(one);
  holder_of(two);
}

TEST_CASE_METHOD(RunningMux, "a client that does not read holds nobody up") {
  const Stream deaf = holder_of(one);
  Stream keen = holder_of(two);
  for (std::size_t i = 0; i < 2 * max_queued_per_client; ++i) port.arrive(one, req_mad(1, one));
  port.arrive(two, req_mad(2, two));
  const Message delivered = next_from(keen);
  CHECK(delivered.kind == Kind::request);
  CHECK(delivered.gid == two);
  CHECK(delivered.envelope.peer == gid("10.0.0.9"));
  CHECK(delivered.mad == req_mad(2, two));
}

TEST_CASE_METHOD(RunningMux,
                 "a send that waits holds up no other client, and its answer comes first") {
  Listener waiting(*this);
  REQUIRE(waiting.client.connect());
  waiting.client.add_gid(one, waiting.answer());
  waiting.client.send({one, PlayedPort::silent}, 0, req_mad(1, two), waiting.answer());
  waiting.on_reply(1);

  Stream other = holder_of(two);
  CHECK(ask(other, mad_request(two, one)) == Outcome::ok);
  port.arrive(one, req_mad(5, one));
  port.arrive(two, req_mad(6, two));
  CHECK(next_from(other).mad == req_mad(6, two));
  // QEMU takes the next message for its answer, whatever that is.
  REQUIRE(waiting.exchange());
  CHECK(waiting.mads.empty());
  CHECK(waiting.answers.size() == 1);

  port.give_up.set_value();
  waiting.on_reply(2, 1);
  CHECK_THAT(waiting.answers[1], Catch::Contains("could not send"));
  CHECK(waiting.mads[0].mad == req_mad(5, one));
}

TEST_CASE_METHOD(RunningMux, "a request that the server has yet to read is answered before a MAD") {
  Stream stream = holder_of(one);
  const Message registration{.request = Request::register_gid, .gid = two};
  const Message request = GENERATE(true, false) ? mad_request(one, two) : registration;
  port.while_receiving = [fd = stream.fd(), request] {
    write_bytes(fd, std::as_bytes(std::span(&request, 1)));
  };
  port.arrive(one, req_mad(5, one));
  CHECK(next_from(stream).kind == Kind::response);
  CHECK(next_from(stream).kind == Kind::request);
}

TEST_CASE_METHOD(RunningMux, "after a restart the client registers the GIDs that it was given") {
  Listener listener(*this);
  Client& client = listener.client;
  REQUIRE(client.connect());
  {
    const Stream rival = holder_of(two);
    client.add_gid(one, listener.answer());
    client.add_gid(two, listener.answer());
    listener.on_reply(2);
    CHECK_THAT(listener.answers[1], Catch::Contains("another client holds"));
  }
  stop();
  client.send({one, two}, 0, req_mad(1, two), listener.answer());
  REQUIRE_FALSE(listener.exchange());
  client.disconnect();
  CHECK_THAT(listener.answers.at(2), Catch::Contains("went away"));
  CHECK_THAT(client.connect().error().message, Catch::Contains("start `verbena mux`"));

  start();
  REQUIRE(client.connect());
  client.send({one, two}, 0, req_mad(1, two), listener.answer());
  listener.on_reply(4);
  CHECK(listener.answers[3] == "ok");
  holder_of(two);
}

TEST_CASE_METHOD(Socket, "the client frames a stream that comes a byte at a time, or joined") {
  const UnixListener listening = UnixListener::create(path()).value();
  Listener listener(*this);
  REQUIRE(listener.client.connect());
  const UniqueFd server = listening.accept().value();
  listener.client.add_gid(one, listener.answer());

  const std::array<Message, 3> said{
      mad_request(one, two), Message{Kind::response, Request::register_gid}, mad_request(two, one)};
  const std::size_t step = GENERATE(1, 540, 1080);
  std::span<const std::byte> rest = std::as_bytes(std::span(said));
  for (; !rest.empty(); rest = rest.subspan(step)) {
    write_bytes(server.get(), rest.first(step));
    if (!listener.exchange()) FAIL("the client gave up");
  }
  CHECK(listener.answers == std::vector<std::string>{"ok"});
  REQUIRE(listener.mads.size() == 2);
  CHECK(listener.mads[1].mad == said[2].mad);

  write_bytes(server.get(), std::as_bytes(std::span(&said[1], 1)));
  CHECK_THAT(listener.exchange().error().message, Catch::Contains("answers no request"));
}

TEST_CASE_METHOD(Socket, "the client gives up on a multiplexer that does not answer") {
  const UnixListener frozen = UnixListener::create(path()).value();
  Listener listener(*this);
  REQUIRE(listener.client.connect());
  listener.client.add_gid(one, listener.answer());
  REQUIRE(listener.exchange());
  listener.now = listener.client.answer_due().value();
  CHECK_THAT(listener.exchange().error().message, Catch::Contains("does not answer"));
  listener.client.disconnect();
  CHECK(listener.answers == std::vector<std::string>{"ok"});
}

}  // namespace verbena::mux
