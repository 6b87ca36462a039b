#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace verbena::conformance {

/// Stands in for libibverbs and its providers in the program that links it, so that a case can
/// choose the make of the host's NIC, play its completions and events, and act in the middle of a
/// call. It moves no data. Its address is 10.0.0.1, for RoCEv1 at index 0 and RoCEv2 at index 1.
///
/// There is one at a time, with one device on it, which it outlives.
struct MockNic {
  enum class Make : std::uint8_t { rxe, mlx4, mlx5, hns };

  struct Qp {
    ibv_qp_type type;
    ibv_qp_cap capacity;
    bool has_srq;
    bool scatters_to_cqe;
  };

  explicit MockNic(Make make = Make::rxe);
  ~MockNic();

  /// As in a hardware provider, it is lost if its QP is reset or destroyed before a poll.
  void complete(const ibv_wc& wc);
  /// For the port, unless a QP is named.
  void raise(ibv_event_type type, std::uint32_t qp = 0);
  bool has_completions() const;
  /// What was posted, oldest first.
  ibv_send_wr send(int index) const;
  std::uint64_t receive_id(int index) const;

  const Make make;
  bool refuses_creation_flags = false;
  bool has_windows = true;

  /// Runs inside each registration, on the backend's thread, with the region's address and bytes.
  std::function<void(std::uint64_t address, std::span<const std::byte> bytes)> while_registering;

  std::vector<Qp> qps;  // all that were made
  std::atomic<int> regions = 0;
  std::atomic<int> windows = 0;
  std::atomic<int> sends = 0;
  std::atomic<int> receives = 0;
  std::atomic<int> halts = 0;  // moves to the error state

  // For the calls of libibverbs.
  mutable std::mutex mutex;
  int channel_fd = -1;
  int async_fd = -1;
  std::map<std::uint32_t, ibv_qp*> live_qps;
  std::deque<std::pair<ibv_cq*, ibv_wc>> completions;
  std::deque<ibv_cq*> notices;
  std::deque<ibv_async_event> events;
  std::vector<ibv_send_wr> posted_sends;
  std::vector<std::uint64_t> receive_ids;
};

}  // namespace verbena::conformance
