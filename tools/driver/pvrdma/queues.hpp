#pragma once

#include "tools/driver/pvrdma/guest.hpp"
#include "tools/driver/queues.hpp"

namespace verbena::driver {

class PvrdmaCq final : public Cq {
 public:
  PvrdmaCq(const Context& context, std::uint32_t entries);
  ~PvrdmaCq() override { (void)destroy(); }
  Result<> announce();

  std::uint32_t waiting() const override { return ring_.used(); }
  std::size_t take(std::span<abi::Cqe> into) override;
  /// Like the stock driver, rings the poll doorbell and looks again if it finds nothing.
  std::size_t poll(std::span<abi::Cqe> into) override;
  /// Removes a QP's completions, and moves the others toward the tail.
  void purge(std::uint32_t qp_handle);
  Ring& ring() { return ring_; }

 private:
  void ask_for_event(bool solicited_only) override;

  Pages pages_;
  Ring ring_;
};

class PvrdmaSrq final : public Srq {
 public:
  PvrdmaSrq(const Pd& pd, std::uint32_t depth, std::uint32_t max_sges);
  ~PvrdmaSrq() override { (void)destroy(); }
  Result<> announce();

  Result<> set_limit(std::uint32_t limit) override;
  Result<abi::SrqAttributes> query() override;
  void ring_doorbell() const;
  Ring& ring() { return ring_; }

 private:
  std::size_t post_list(std::span<const ReceiveWr> list) override;

  std::uint32_t max_sges_;
  Pages pages_;
  Ring ring_;
};

/// A WQE's SGE count is the list's length, even where the slot has no room for them all.
class PvrdmaQp final : public Qp {
 public:
  PvrdmaQp(const Pd& pd, PvrdmaCq& send_cq, PvrdmaCq& receive_cq, const QpOptions& options);
  ~PvrdmaQp() override { (void)destroy(); }
  Result<> announce();

  Result<abi::QpAttributes> query() override;
  std::uint32_t sends_held() const override { return send_ring_.used(); }
  void publish_sends() override { send_ring_.publish(); }
  void publish_receives() override { receive_ring_.publish(); }
  void ring_sends() override { ring_doorbell(abi::doorbell::qp_send); }

  /// `action` is abi::doorbell::qp_send or qp_receive.
  void ring_doorbell(std::uint32_t action) const {
    pd().context().ring(abi::doorbell::qp_offset, action | handle());
  }
  Ring& send_ring() { return send_ring_; }
  Ring& receive_ring() { return receive_ring_; }

 private:
  Result<> change(QpFields fields, const abi::QpAttributes& attributes) override;
  std::size_t stage_sends(std::span<const SendWr> list) override;
  std::size_t stage_receives(std::span<const ReceiveWr> list) override;
  void ring_receives() override { ring_doorbell(abi::doorbell::qp_receive); }
  void purge_cqs() override;
  void clear_rings() override;

  PvrdmaCq& send_cq_;
  PvrdmaCq& receive_cq_;
  Pages pages_;
  Ring send_ring_, receive_ring_;
};

inline PvrdmaCq& as_pvrdma(Cq& cq) { return dynamic_cast<PvrdmaCq&>(cq); }
inline PvrdmaSrq& as_pvrdma(Srq& srq) { return dynamic_cast<PvrdmaSrq&>(srq); }
inline PvrdmaQp& as_pvrdma(Qp& qp) { return dynamic_cast<PvrdmaQp&>(qp); }

}  // namespace verbena::driver
