#include "tools/bench/rig.hpp"

#include <sched.h>

#include "messages/types/fault.hpp"

namespace verbena::bench {

using driver::must;

void move_this_thread_to(std::uint32_t cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  if (::sched_setaffinity(0, sizeof set, &set) != 0) {
    must<void>(system_failure(fmt::format("CPU {}", cpu)));
  }
}

Rig::Rig(const Setup& setup) {
  // The worker inherits it.
  move_this_thread_to(setup.worker_cpu);
  runtime = must(driver::create_runtime({{"log-level", "error"}}));
  move_this_thread_to(setup.guest_cpu);
  const std::string most_qps = setup.model == "mlx5" ? "32768" : "65535";
  for (const std::size_t guest : {0, 1}) {
    machines[guest] = must(
        driver::Machine::boot(runtime.get(), {.settings = {{"dev-caps-max-qp", most_qps},
                                                           {"model", setup.model},
                                                           {"doorbells", setup.doorbells},
                                                           {"sanitize", setup.sanitize}},
                                              .addresses = {fmt::format("10.0.0.{}", guest + 1)},
                                              .guest = {.ram_size = std::size_t{4} << 30}}));
  }
}

Rig::Rig(const PerGuest<std::string>& sockets, std::size_t ram_gibibytes)
    : runtime(must(driver::create_runtime())) {
  for (const std::size_t guest : {0, 1}) {
    verbena_device* attached = nullptr;
    must(driver::outcome(
        verbena_device_attach(runtime.get(), sockets[guest].c_str(), nullptr, &attached)));
    driver::Device device(attached);
    machines[guest] =
        must(driver::Machine::boot(std::make_unique<driver::SocketBus>(attached),
                                   {.addresses = {fmt::format("10.0.0.{}", guest + 1)},
                                    .guest = {.ram_size = ram_gibibytes << 30}}));
    machines[guest]->device = std::move(device);
  }
}

Channel::Channel(const Rig& rig, const ChannelShape& shape)
    : bytes(shape.bytes), connections(shape.connections) {
  for (const std::size_t guest : {0, 1}) {
    driver::Process& process = processes[guest];
    process = must(driver::Process::start(*rig.machines[guest]->guest, 1024));
    buffers[guest] =
        must(driver::Mr::create(*process.pd, {.length = bytes, .layout = shape.layout}));
    for (auto& connection : connections) {
      connection[guest] = must(process.create_qp({.send_depth = shape.depth,
                                                  .receive_depth = shape.depth,
                                                  .send_sges = 1,
                                                  .receive_sges = 1}));
    }
  }
  for (const auto& connection : connections) {
    must(connect(*connection[0], *connection[1], {.mtu = Mtu::bytes_4096}));
  }
}

driver::SendWr Channel::request(Opcode opcode, std::size_t from) const {
  constexpr std::size_t most_inline = 12;  // what fits in the place of one SGE
  const driver::Mr& own = *buffers[from];
  driver::SendWr wr = driver::rdma_wr(opcode, 0, {own.sge(0, bytes)}, buffers[1 - from]->remote());
  if (bytes <= most_inline && opcode != Opcode::read &&
      processes[from].context->guest().model() == ModelKind::mlx5) {
    wr.inline_data = {own.pages().at(0), bytes};
    wr.sges.clear();
  }
  return wr;
}

void Channel::fail(const abi::Cqe& cqe) {
  throw std::runtime_error(
      fmt::format("a request failed: {}", describe(static_cast<Fault>(cqe.vendor_err))));
}

void Channel::prepare(Opcode opcode) const {
  const std::size_t source = opcode == Opcode::read ? 1 : 0;
  for (const std::size_t guest : {0, 1}) {
    std::size_t page = 0;
    buffers[guest]->pages().for_each_piece(0, bytes, [&](std::span<std::byte> piece) {
      std::memset(piece.data(), guest == source ? static_cast<int>(1 + page++ % 251) : 0,
                  piece.size());
    });
  }
}

void Channel::expect_delivered() const {
  for (std::size_t offset = 0; offset < bytes; offset += page_size) {
    if (std::memcmp(buffers[0]->pages().at(offset), buffers[1]->pages().at(offset),
                    std::min(page_size, bytes - offset)) != 0) {
      throw std::runtime_error("the bytes that arrived are not those that were sent");
    }
  }
}

}  // namespace verbena::bench
