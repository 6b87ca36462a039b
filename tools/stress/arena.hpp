#pragma once

#include <array>
#include <deque>

#include "tools/driver/machine.hpp"

namespace verbena::stress {

/// One of the two guests of a connection: 0 or 1.
using End = std::size_t;
constexpr End other(End end) { return 1 - end; }

template <class T>
using AtBothEnds = std::array<T, 2>;

/// The addresses under which regions are registered. Some host devices, PVRDMA among them, know a
/// region only by its address in the process.
enum class Naming : std::uint8_t { as_guest, as_host };

/// A region in each guest, cut into slots that transfers borrow. What no transfer may touch is
/// kept zero, so a stray or late write shows.
class Arena {
 public:
  Arena(const AtBothEnds<driver::Process>& processes, std::size_t slot_size, std::size_t slots,
        Naming naming = Naming::as_guest);

  std::size_t slot_size() const { return slot_size_; }
  const driver::Mr& region(End end) const { return *regions_[end]; }
  bool has_room() const { return !free_.empty() && regions_[0]->alive() && regions_[1]->alive(); }

  /// The offset of the slot that has rested longest.
  std::size_t take();
  /// The borrower has wiped it.
  void give_back(std::size_t offset);

  /// Deregisters one region, which comes back once no slot is borrowed.
  void deregister(End end);

  void wipe(End end, std::size_t offset, std::size_t length) const;
  void expect_zero(End end, std::size_t offset, std::size_t length) const;
  /// With no slot borrowed, every byte must be zero.
  void expect_clean() const;

 private:
  void mend_regions();

  const AtBothEnds<driver::Process>& processes_;
  std::size_t slot_size_;
  std::size_t slots_;
  Naming naming_;
  AtBothEnds<std::unique_ptr<driver::Mr>> regions_;
  std::deque<std::size_t> free_;
};

}  // namespace verbena::stress
