// Pause, save and restore through verbena.h.

#include <filesystem>
#include <fstream>

#include "tests/conformance/moving.hpp"

namespace verbena::conformance {
namespace {

using Catch::Contains;

/// Guests 0 and 1 of one model, with names that give them the same MACs each time.
struct Host : Site {
  explicit Host(std::string chosen) : model(std::move(chosen)) {}

  Settings settings_of(unsigned index) const {
    return {{"model", model}, {"name", fmt::format("guest{}", index)}};
  }
  std::unique_ptr<Machine> boot(unsigned index, MachineOptions options) override {
    options.settings = settings_of(index);
    options.guest.ram_size = ram_size;
    options.addresses = {fmt::format("10.0.0.{}", index + 1)};
    return must(Machine::boot(runtime.get(), options));
  }
  Device device_for(const Side& side, unsigned index, const Settings& more = {}) const {
    Settings settings = settings_of(index);
    settings.insert(settings.end(), more.begin(), more.end());
    return device_over(side.guest().ram(), runtime.get(), settings);
  }

  static constexpr std::size_t ram_size = 64 * mebibyte;
  std::string model;
  Runtime runtime = must(create_runtime({{"workers", "2"}, {"log-level", "error"}}));
};

std::string either_model() { return GENERATE(as<std::string>{}, "pvrdma", "mlx5"); }

std::string refusal_of(const Device& device, const Bytes& state) {
  const Result<> restored = restore_state(device.get(), state);
  return restored ? "it was taken" : restored.error().message;
}

TEST_CASE("two guests move to another runtime in mid-traffic, again and again") {
  constexpr std::size_t length = 2 * mebibyte;
  constexpr std::uint64_t additions = 16;
  const std::string model = either_model();
  std::array hosts{Host(model), Host(model)};
  const SideOptions options{.qp = {.send_depth = 64}, .mr = {.length = length + page_size}};
  const Side a(hosts[0], 0, options), b(hosts[0], 1, options);
  must(connect(*a.qp, *b.qp, impatient));

  for (std::uint32_t round = 0; round < 8; ++round) {
    a.mr->write(0, pattern(length, round));
    b.cq().arm();
    b.receive(round, {b.sge(0, length)});
    for (std::uint64_t id = 0; id < additions; ++id) {
      a.post(fetch_add_wr(id, a.sge(length + 8 * id, 8), b.mr->remote(length), 1));
      if (id == additions / 2) a.post(send_wr(additions, {a.sge(0, length)}));
    }

    must(outcome(verbena_device_pause(a.machine->device.get())));
    const std::array states{take_away(b), take_away(a)};
    for (const unsigned index : {0, 1}) {
      const Side& side = index == 0 ? a : b;
      Device device = hosts[1 - round % 2].device_for(side, index);
      must(restore_state(device.get(), states[1 - index]));
      plug_in(side, std::move(device));
    }
    resume(a);
    resume(b);

    for (std::uint64_t id = 0; id < additions; ++id) {
      a.expect(id);
      CHECK(a.mr->as<std::uint64_t>(length + 8 * id) == round * additions + id);
      if (id == additions / 2) a.expect(additions);
    }
    b.expect(round);
    CHECK(b.holds(0, pattern(length, round)));
    CHECK(b.guest().wait_until([&] { return !b.guest().take_notified_cqs().empty(); }));
    CHECK(a.stats().atomics == (round + 1) * additions);
  }
}

TEST_CASE("a paused device's peer waits past its retries, and doorbells are remembered") {
  Host host(either_model());
  const Side a(host, 0), b(host, 1), witness(host, 2);
  must(connect(*a.qp, *b.qp, impatient));
  verbena_device* const paused = b.machine->device.get();
  must(outcome(verbena_device_pause(paused)));
  b.receive(1);
  b.post(write_wr(2, {}, {}));
  a.post(send_wr(3));

  // The same retries, begun later, run out.
  must(connect(*witness.qp, Address{gid_of("10.0.0.99")}, 5, {.timeout = 10, .retry_count = 4}));
  witness.post(send_wr(4));
  witness.expect(4, Fault::peer_silent);
  CHECK(a.cq().waiting() + b.cq().waiting() == 0);
  CHECK(verbena_config_write(paused, 4, 2, 0) == VERBENA_INVALID_ARGUMENT);
  CHECK_THAT(verbena_last_error(), Contains("paused"));

  resume(b);
  a.expect(3);
  CHECK(must(b.cq().wait()).wr_id + must(b.cq().wait()).wr_id == 3);
  CHECK(a.stats().retries == 0);
}

TEST_CASE("state that is bad or does not fit is refused by name, and changes nothing") {
  Host host(either_model());
  const Side a(host, 0), b(host, 1);
  must(connect(*a.qp, *b.qp));
  CHECK_THAT(save_state(a.machine->device.get()).error().message, Contains("paused first"));
  must(outcome(verbena_device_pause(a.machine->device.get())));
  const Bytes state = must(save_state(a.machine->device.get()));
  const auto with = [&](std::size_t place, std::byte value) {
    Bytes changed = state;
    changed[place] ^= value;
    return changed;
  };

  Device fresh = host.device_for(a, 0);
  CHECK_THAT(refusal_of(fresh, with(0, std::byte{1})), Contains("not the saved state"));
  CHECK_THAT(refusal_of(fresh, with(11, std::byte{2})), Contains("version 3") && Contains("newer"));
  CHECK_THAT(refusal_of(fresh, with(state.size() / 2, std::byte{4})), Contains("checksum"));
  for (const std::ptrdiff_t size : {5L, 24L, std::ssize(state) - 1}) {
    CHECK_THAT(refusal_of(fresh, {state.begin(), state.begin() + size}), Contains("cut short"));
  }
  CHECK_THAT(refusal_of(b.machine->device, state), Contains("a guest is using"));
  CHECK_THAT(refusal_of(host.device_for(a, 0, {{"dev-caps-max-cq", "128"}}), state),
             Contains("dev-caps-max-cq") && Contains("\"128\""));
  CHECK_THAT(refusal_of(host.device_for(a, 0, {{"allowed-addresses", "10.1.0.0/16"}}), state),
             Contains("allowed-addresses"));
  CHECK_THAT(refusal_of(must(create_device(host.runtime.get(), host.settings_of(0))), state),
             Contains("not all in guest memory"));

  const Ram& ram = a.guest().ram();
  const Device read_only = must(create_device(host.runtime.get(), host.settings_of(0)));
  verbena_memory_map_fd(read_only.get(), ram.address(), ram.bytes().size(), ram.fd(), 0,
                        VERBENA_MEMORY_READ_ONLY);
  CHECK_THAT(refusal_of(read_only, state), Contains("read-only") || Contains("writable"));

  // This one is found last, when all else has been loaded.
  CHECK_THAT(refusal_of(fresh, state), Contains("another device on this fabric holds"));
  const verbena_stats left = ApiBus(fresh.get()).stats();
  CHECK(left.actors + left.pds + left.mrs + left.host_memory_bytes + left.commands == 0);
  CHECK(verbena_config_write(fresh.get(), 12, 1, 0) == VERBENA_OK);

  a.machine->device.reset();
  must(restore_state(fresh.get(), state));
  plug_in(a, std::move(fresh));
  resume(a);
  b.receive(1);
  a.post(send_wr(2));
  a.expect(2);
}

// ---- Samples, which every later release must read ----
// Each guest has a receive posted, and a send that waits for its peer's.

constexpr std::size_t sample_length = 5000;
constexpr std::size_t sample_line = 64;
constexpr Link sample_link{.timeout = 20};

std::string sample_path(const std::string& model, std::string_view part) {
  return fmt::format("{}/v1-{}.{}", VERBENA_SAMPLES, model, part);
}

Bytes read_sample(const std::string& model, std::string_view part) {
  const std::string path = sample_path(model, part);
  Bytes bytes(std::filesystem::file_size(path));
  std::ifstream(path).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return bytes;
}

void write_sample(const std::string& model, std::string_view part, const Bytes& bytes) {
  REQUIRE(!std::filesystem::exists(sample_path(model, part)));
  std::ofstream(sample_path(model, part))
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

/// A sample's memory is a list of these: the ones that are not all zero.
struct SampleLine {
  std::uint64_t offset;
  std::array<std::byte, sample_line> bytes;
};

TEST_CASE("the samples of a new format version are written", "[.]") {
  Host host(either_model());
  const Side sample(host, 0), peer(host, 1);
  must(connect(*sample.qp, *peer.qp, sample_link));
  sample.mr->write(0, pattern(sample_length));
  sample.receive(1, {sample.sge(8192, sample_length)});
  sample.post(send_wr(2, {sample.sge(0, sample_length)}));
  sample.expect_count(&verbena_stats::rnr_retries, 1);
  must(outcome(verbena_device_pause(sample.machine->device.get())));
  write_sample(host.model, "state", must(save_state(sample.machine->device.get())));

  std::vector<SampleLine> lines;
  for (std::size_t offset = 0; offset < Host::ram_size; offset += sample_line) {
    SampleLine line{offset, {}};
    std::memcpy(line.bytes.data(), &sample.guest().ram().bytes()[offset], sample_line);
    if (line.bytes != SampleLine{}.bytes) lines.push_back(line);
  }
  const auto bytes = std::as_bytes(std::span(lines));
  write_sample(host.model, "memory", {bytes.begin(), bytes.end()});
  resume(sample);
}

TEST_CASE("the state that version 1 saved is restored, and its traffic goes on") {
  Host host(either_model());
  const auto ram = must(Ram::create(GuestOptions{}.ram_address, Host::ram_size));
  const Bytes memory = read_sample(host.model, "memory");
  for (std::size_t at = 0; at < memory.size(); at += sizeof(SampleLine)) {
    SampleLine line{};
    std::memcpy(&line, &memory[at], sizeof line);
    std::ranges::copy(line.bytes, &ram->bytes()[line.offset]);
  }
  const Device sample = device_over(*ram, host.runtime.get(), host.settings_of(0));
  must(restore_state(sample.get(), read_sample(host.model, "state")));

  const Side peer(host, 1);
  must(connect(*peer.qp, Address{gid_of("10.0.0.1")}, peer.qp->number(), sample_link));
  peer.receive(1, {peer.sge(0, sample_length)});
  must(outcome(verbena_device_resume(sample.get())));
  peer.expect(1);
  CHECK(peer.holds(0, pattern(sample_length)));

  peer.mr->write(0, pattern(sample_length, 2));
  peer.post(send_wr(2, {peer.sge(0, sample_length)}));
  peer.expect(2);
  const Bytes start = pattern(sample_line, 2);
  CHECK(::memmem(ram->bytes().data(), Host::ram_size, start.data(), start.size()) != nullptr);
  REQUIRE(peer.guest().wait_until([&] { return ApiBus(sample.get()).stats().sends == 1; }));
  CHECK(ApiBus(sample.get()).stats().error_completions == 0);
}

}  // namespace
}  // namespace verbena::conformance
