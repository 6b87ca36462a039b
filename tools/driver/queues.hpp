#pragma once

// CQs, SRQs and QPs. Posting and polling take no lock and allocate nothing.

#include "messages/types/qp_attributes.hpp"
#include "tools/driver/domain.hpp"

namespace verbena::driver {

class Cq : public Object {
 public:
  /// `entries` is rounded up to a power of two, as are the depths of the other queues.
  static Result<std::unique_ptr<Cq>> create(const Context& context, std::uint32_t entries = 256) {
    return context.guest().create_cq(context, entries);
  }
  virtual ~Cq() = default;

  /// How many completions there are to take.
  virtual std::uint32_t waiting() const = 0;
  /// Rings no doorbell.
  virtual std::size_t take(std::span<abi::Cqe> into) = 0;
  /// As the model's stock driver does.
  virtual std::size_t poll(std::span<abi::Cqe> into) { return take(into); }
  /// The next completion, or a failure once the guest's patience is over.
  Result<abi::Cqe> wait();
  void arm(bool solicited_only = false) { ask_for_event(solicited_only); }

 protected:
  explicit Cq(const Context& context)
      : Object(context.guest(), ObjectKind::cq), context_(context) {}
  const Context& context() const { return context_; }

 private:
  virtual void ask_for_event(bool solicited_only) = 0;

  const Context& context_;
};

class Srq : public Object {
 public:
  static Result<std::unique_ptr<Srq>> create(const Pd& pd, std::uint32_t depth = 64,
                                             std::uint32_t max_sges = 4) {
    return pd.guest().create_srq(pd, depth, max_sges);
  }
  virtual ~Srq() = default;

  /// Posts as many as fit, with one doorbell, and says how many.
  std::size_t post(std::span<const ReceiveWr> list) { return post_list(list); }
  bool post(const ReceiveWr& wr) { return post_list({&wr, 1}) == 1; }
  virtual Result<> set_limit(std::uint32_t limit) = 0;
  virtual Result<abi::SrqAttributes> query() = 0;

 protected:
  explicit Srq(const Pd& pd) : Object(pd.guest(), ObjectKind::srq), pd_(pd) {}
  const Pd& pd() const { return pd_; }

 private:
  virtual std::size_t post_list(std::span<const ReceiveWr> list) = 0;

  const Pd& pd_;
};

struct QpOptions {
  QpType type = QpType::rc;
  std::uint32_t send_depth = 64;
  std::uint32_t receive_depth = 64;
  std::uint32_t send_sges = 3;
  std::uint32_t receive_sges = 3;
  bool signal_all = false;
  Srq* srq = nullptr;
  Ram* ram = nullptr;  // other memory that the device has, for the rings
};

class Qp : public Object {
 public:
  static Result<std::unique_ptr<Qp>> create(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                            const QpOptions& options = {}) {
    return pd.guest().create_qp(pd, send_cq, receive_cq, options);
  }
  virtual ~Qp() = default;

  /// Also purges the CQs, as a move to RESET does, so their thread must be the caller.
  Result<> destroy();
  Result<> modify(QpFields fields, const abi::QpAttributes& attributes);
  Result<> move_to(QpState state) { return modify(QpField::state, {.state = raw(state)}); }
  virtual Result<abi::QpAttributes> query() = 0;

  /// Each posts as many as fit, with one doorbell, and says how many.
  std::size_t post(std::span<const SendWr> list);
  std::size_t post(std::span<const ReceiveWr> list);
  bool post(const SendWr& wr) { return post(std::span(&wr, 1)) == 1; }
  bool post(const ReceiveWr& wr) { return post(std::span(&wr, 1)) == 1; }

  // The steps of a post. The device does not see a staged WQE before it is published.
  bool stage(const SendWr& wr) { return stage_sends({&wr, 1}) == 1; }
  bool stage(const ReceiveWr& wr) { return stage_receives({&wr, 1}) == 1; }
  virtual void publish_sends() = 0;
  virtual void publish_receives() = 0;
  virtual void ring_sends() = 0;

  std::uint32_t number() const { return number_; }
  QpType type() const { return options_.type; }
  std::uint32_t send_depth() const { return std::bit_ceil(options_.send_depth); }
  /// How many places of the send queue are taken.
  virtual std::uint32_t sends_held() const = 0;

 protected:
  Qp(const Pd& pd, const QpOptions& options)
      : Object(pd.guest(), ObjectKind::qp), pd_(pd), options_(options) {}
  void created(std::uint32_t handle, std::uint32_t number);
  const Pd& pd() const { return pd_; }
  const QpOptions& options() const { return options_; }

 private:
  virtual Result<> change(QpFields fields, const abi::QpAttributes& attributes) = 0;
  virtual std::size_t stage_sends(std::span<const SendWr> list) = 0;
  virtual std::size_t stage_receives(std::span<const ReceiveWr> list) = 0;
  virtual void ring_receives() {}
  virtual void purge_cqs() = 0;
  virtual void clear_rings() = 0;

  const Pd& pd_;
  QpOptions options_;
  std::uint32_t number_ = 0;
};

/// A model's queue that the device has accepted.
template <class Queue, class... Arguments>
Result<std::unique_ptr<Queue>> announced(Arguments&&... arguments) {
  auto queue = std::make_unique<Queue>(std::forward<Arguments>(arguments)...);
  VERBENA_TRY(queue->announce());
  return queue;
}

}  // namespace verbena::driver
