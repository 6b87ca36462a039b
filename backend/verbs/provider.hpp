#pragma once

#include <infiniband/verbs.h>

#include "base/result.hpp"

namespace verbena {

/// What differs between the providers of libibverbs.
///
/// Some NICs put a short message, or the answer to a read, inside its CQE. `ibv_poll_cq` then
/// copies it to the SGE's address, with no look at the key. Our SGEs hold addresses that the guest
/// chose, so that copy would let a guest write anywhere in this process.
class Provider {
 public:
  /// Refuses a provider that makes such copies and cannot be told not to.
  static Result<Provider> of(ibv_device& device, const ibv_device_attr& attributes);

  /// As `ibv_create_qp`, for a QP whose payloads only the NIC writes.
  ibv_qp* create_qp(ibv_pd& pd, ibv_qp_init_attr wanted) const;

  /// Whether a QP that fails raises an event that says why, and one with an SRQ raises
  /// LAST_WQE_REACHED. Linux rxe cannot be relied on for either.
  bool raises_qp_events() const { return !is_rxe_; }
  /// Linux rxe follows a null pointer, in the host's kernel, when anyone invalidates a memory
  /// window that is not bound.
  bool has_safe_windows() const { return !is_rxe_; }
  /// The flag of a completion that names an invalidated key. Linux rxe sets the kernel's own bit
  /// for that, which to libibverbs means a good checksum.
  unsigned invalidated_flag() const {
    return is_rxe_ ? IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK : IBV_WC_WITH_INV;
  }

 private:
  bool is_rxe_ = false;
  bool is_mlx5_ = false;
};

}  // namespace verbena
