#pragma once

#include <memory>

#include "backend/netlink.hpp"
#include "backend/roce/netdev/interface.hpp"
#include "base/parcel.hpp"

namespace verbena::roce {

/// A socket on a guest's tap would talk to the guest, not for it. So this makes a side interface
/// that stands in for the guest: RoCEv2 frames on their way into the tap arrive there instead, and
/// what is sent there enters the host through the tap, under all of that port's rules.
class TapDetour {
 public:
  static Result<std::unique_ptr<TapDetour>> open(const Interface& tap);
  /// Null if `pack` wrote nothing there. It does not know its side.
  static Result<std::unique_ptr<TapDetour>> unpack(Parcel& parcel);

  TapDetour(Interface tap, Netlink netlink) : tap_(std::move(tap)), netlink_(std::move(netlink)) {}
  TapDetour(const TapDetour&) = delete;
  TapDetour& operator=(const TapDetour&) = delete;
  ~TapDetour();

  const Interface& side() const { return side_; }
  void pack(Parcel& parcel) const;

 private:
  Result<> make_side();
  Result<> add_filters();

  Interface tap_;
  Netlink netlink_;
  Interface side_;
  UniqueFd side_owner_;  // the side interface ends with it
};

}  // namespace verbena::roce
