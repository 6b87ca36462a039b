#pragma once

#include <atomic>

#include "tools/driver/machine.hpp"
#include "tools/driver/mlx5/qp.hpp"

namespace verbena::hostile {

enum class FloodKind : std::uint8_t {
  send_doorbells,
  poll_doorbells,  // mlx5 has none, and says instead that it has taken events
  arm_doorbells,
  commands,
  registrations,  // of 1 GiB, or on mlx5 the half that one command holds; refused at the end
  mads,
  writes,  // of 1 MiB, to itself
};

inline constexpr std::array<std::pair<FloodKind, std::string_view>, 7> flood_kinds{{
    {FloodKind::send_doorbells, "send doorbells"},
    {FloodKind::poll_doorbells, "poll doorbells"},
    {FloodKind::arm_doorbells, "arm doorbells"},
    {FloodKind::commands, "small commands"},
    {FloodKind::registrations, "1 GiB registrations"},
    {FloodKind::mads, "MADs at the victim"},
    {FloodKind::writes, "1 MiB writes"},
}};

/// A guest that keeps its device as busy as it can.
class Flood {
 public:
  Flood(driver::Machine& machine, FloodKind kind, const Gid& victim);
  ~Flood();

  /// Tops the flood up, and never waits.
  void push();
  /// Doorbells rung, or commands and requests that the device has finished.
  std::uint64_t count() const { return count_; }

 private:
  void offer_bad_registration();
  void ring_idly();
  void repeat_command();
  void refill(driver::Qp& qp, const driver::SendWr& wr);

  driver::Machine& machine_;
  FloodKind kind_;
  driver::Process process_;
  std::unique_ptr<driver::Mr> buffer_;
  std::vector<std::unique_ptr<driver::Qp>> qps_;
  std::unique_ptr<driver::Qp> gsi_;
  driver::Directory directory_;
  driver::SendWr mad_;
  driver::SendWr write_;
  std::atomic<bool> commanding_{false};
  std::atomic<std::uint64_t> count_{0};
};

/// The largest directory, all of whose pages are one page: the most that the device can be made to
/// read and hold for the least of the guest's memory. It must have been made for 512 pages.
abi::CreateMr largest_region(const driver::Directory& directory, const driver::Pd& pd);

/// The same for mlx5, whose command holds the list.
driver::Message longest_key(const driver::Pages& page, const driver::Pd& pd);

}  // namespace verbena::hostile
