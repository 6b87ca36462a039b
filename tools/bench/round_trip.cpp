// Doorbells over vfio-user.

#include <sys/socket.h>

#include "adapter/vfio_user/client.hpp"
#include "adapter/vfio_user/server.hpp"
#include "tools/bench/tests.hpp"

namespace verbena::bench {
namespace {

std::array<UniqueFd, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

/// A thread that sends back each message, of a doorbell's size.
class Echo {
 public:
  ~Echo() {
    ::shutdown(ends_[0].get(), SHUT_RDWR);
    thread_.join();
  }

  void round_trip() const {
    Packet packet{};
    if (::send(ends_[0].get(), packet.data(), packet.size(), 0) <= 0 ||
        ::recv(ends_[0].get(), packet.data(), packet.size(), 0) <= 0) {
      throw std::system_error(errno, std::generic_category(), "the echo");
    }
  }

 private:
  using Packet = std::array<char, 36>;

  std::array<UniqueFd, 2> ends_ = socket_pair();
  std::thread thread_{[fd = ends_[1].get()] {
    for (Packet packet{}; ::recv(fd, packet.data(), packet.size(), 0) > 0;) {
      ::send(fd, packet.data(), packet.size(), MSG_NOSIGNAL);
    }
  }};
};

/// A client of the first guest's device. The server's thread has the CPU of the thread that makes
/// it.
class Attachment {
 public:
  explicit Attachment(driver::Machine& machine)
      : server_(machine.device.get(), Log(LogLevel::warning, {})) {
    server_.serve(std::move(ends_[1]));
    driver::must(client.agree_version());
    machine.guest->forget_objects();  // the end of the connection resets the device
  }

 private:
  std::array<UniqueFd, 2> ends_ = socket_pair();
  vfio_user::Server server_;

 public:
  vfio_user::Client client{std::move(ends_[0])};
};

void measure_round_trip_from(Session& session, std::uint32_t server_cpu, const std::string& where) {
  const Rig rig(session.setup);
  const Channel channel(rig, {});

  move_this_thread_to(server_cpu);  // which the two threads below inherit
  const Echo echo;
  Attachment attachment(*rig.machines[0]);
  vfio_user::Client& client = attachment.client;
  move_this_thread_to(session.setup.guest_cpu);

  // The first context has the second page. A poll doorbell ends in the server's thread, and a send
  // doorbell also makes the worker look at the QP's ring.
  namespace bell = abi::doorbell;
  struct Doorbell {
    const char* name;
    std::uint32_t offset, value;
  };
  const std::array<Doorbell, 2> doorbells{
      {{"poll", bell::cq_offset, bell::cq_poll | channel.processes[0].cq->handle()},
       {"send", bell::qp_offset, bell::qp_send | channel.connections[0][0]->handle()}}};
  const double seconds = session.options.seconds;
  for (std::uint32_t round = 0; round < session.options.rounds; ++round) {
    for (const Doorbell& doorbell : doorbells) {
      const double bare = median_microseconds(seconds, [&] { echo.round_trip(); });
      const double trapped = median_microseconds(seconds, [&] {
        driver::must(
            client.write(VERBENA_BAR_DOORBELLS, page_size + doorbell.offset, 4, doorbell.value));
      });
      const Subject subject{"round-trip", doorbell.name, where};
      session.results.add(subject, "doorbell_us", trapped);
      session.results.add(subject, "echo_us", bare);
      session.results.add(subject, "ratio", trapped / bare);
    }
  }
}

}  // namespace

void measure_round_trip(Session& session) {
  measure_round_trip_from(session, session.setup.guest_cpu, "guest-cpu");
  measure_round_trip_from(session, session.setup.worker_cpu, "worker-cpu");
}

void measure_attached(Session& session) {
  const Rig rig(session.setup);
  const Channel channel(rig, {});
  driver::Qp& qp = *channel.connections[0][0];
  const std::uint32_t value = abi::doorbell::qp_send | qp.handle();
  const driver::SendWr write = channel.request(Opcode::write);
  Attachment attachment(*rig.machines[0]);

  const auto bar = driver::must(attachment.client.region(VERBENA_BAR_DOORBELLS));
  const Mapping page =
      bar.file ? driver::must(Mapping::of_file(bar.file.get(), page_size, page_size, true))
               : Mapping();
  const auto ring = [&] {
    if (!bar.file)
      return driver::must(attachment.client.write(VERBENA_BAR_DOORBELLS, page_size, 4, value));
    std::atomic_ref(*reinterpret_cast<std::uint32_t*>(page.bytes().data()))
        .store(value, std::memory_order_release);
  };
  const auto request = [&] {
    qp.stage(write);
    qp.publish_sends();
    ring();
    bool completed = false;
    spin_until([&] {
      channel.reap(0, [&](const abi::Cqe&) { completed = true; });
      return completed;
    });
  };
  const Subject subject{"attached", "write", "", channel.bytes, 1};
  for (std::uint32_t round = 0; round < session.options.rounds; ++round) {
    session.results.add(subject, "median_us",
                        median_microseconds(session.options.seconds, request));
  }
}

}  // namespace verbena::bench
