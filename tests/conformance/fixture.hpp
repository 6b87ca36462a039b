#pragma once

#include "messages/types/work.hpp"
#include "tests/catch.hpp"
#include "tests/conformance/site.hpp"
#include "tests/conformance/skips.hpp"

namespace verbena::conformance {

using namespace driver;
using Bytes = std::vector<std::byte>;

inline constexpr std::uint32_t test_qkey = 0x1122'3344;
inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

/// Gives up on a silent peer within milliseconds, so only for a peer that is meant to be silent.
inline constexpr Link impatient{.timeout = 8, .retry_count = 2};

/// Unless VERBENA_TEST_MODEL is mlx5. Cases tagged [pvrdma] need what only that model has.
bool is_pvrdma();

/// Bytes that differ by seed and by place, and of which none is zero.
Bytes pattern(std::size_t length, std::uint32_t seed = 1);

Gid gid_of(std::string_view text);

struct SideOptions {
  Settings settings;
  Privilege privilege = Privilege::user;
  std::uint32_t cq_entries = 256;
  QpOptions qp;
  MrOptions mr{.length = 64 * kibibyte, .page_offset = 8};
  verbena_device_config callbacks{};
};

/// One guest, and a process in it with one region and one QP, which starts in RESET.
class Side {
 public:
  Side(Site& site, unsigned index, const SideOptions& options = {});

  Guest& guest() const { return *machine->guest; }
  Pd& pd() const { return *process.pd; }
  Cq& cq() const { return *process.cq; }
  verbena_stats stats() const { return machine->stats(); }
  Address address(std::uint8_t index = ipv4_index) const { return address_of(guest(), index); }
  abi::Sge sge(std::size_t offset, std::size_t length) const { return mr->sge(offset, length); }
  /// Whether the region has these bytes at `offset`.
  bool holds(std::size_t offset, const Bytes& bytes) const {
    return mr->read(offset, bytes.size()) == bytes;
  }

  void post(const SendWr& wr) const;
  void receive(std::uint64_t id, const Sges& sges = {}) const;

  /// Takes the next completion, which must be of this request and with this outcome.
  abi::Cqe expect(std::uint64_t id, Fault fault = Fault::none) const;
  void expect_no_completion() const;
  /// Waits for the event, and leaves others for later calls.
  void expect_event(AsyncEvent type, const Object& source);
  void expect_no_event();
  void expect_state(QpState state) const;
  /// Waits until a counter has reached `least`.
  void expect_count(std::uint64_t verbena_stats::*counter, std::uint64_t least) const;
  /// Passes through the device's actors, so that what was rung before has been seen.
  void settle() const;

  std::unique_ptr<Machine> machine;
  Process process;
  std::unique_ptr<Mr> mr;
  std::unique_ptr<Qp> qp;

 private:
  std::vector<Event> events_;
};

abi::Cqe expect_completion(Cq& cq, std::uint64_t id, Fault fault = Fault::none);

/// Two guests whose QPs are in RESET.
struct Pair {
  explicit Pair(const SideOptions& options = {}) : Pair(options, options) {}
  Pair(const SideOptions& of_a, const SideOptions& of_b) : a(*site, 0, of_a), b(*site, 1, of_b) {}

  /// Sends 64 bytes from a's QP to b's, and checks them.
  void expect_traffic();

  std::unique_ptr<Site> site = make_site();
  Side a, b;

 private:
  std::uint32_t messages_ = 0;
};

struct Connected : Pair {
  explicit Connected(const SideOptions& options = {}, const Link& link = {}) : Pair(options) {
    must(connect(*a.qp, *b.qp, link));
  }
};

/// Two UD QPs in RTS with `test_qkey`.
struct Datagrams : Pair {
  explicit Datagrams(SideOptions options = {});
  SendWr to_b(SendWr wr) const { return wr.to(b.address(), b.qp->number(), test_qkey); }
};

/// Checks the 40 bytes before a datagram, whichever IP version they are in.
void check_network_header(const Bytes& header, const Gid& source, const Gid& destination);

/// Checks that the device holds nothing of its guest but GIDs.
void expect_no_objects(const Machine& machine);

}  // namespace verbena::conformance
