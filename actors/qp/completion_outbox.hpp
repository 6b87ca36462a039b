#pragma once

#include <caf/send.hpp>
#include <vector>

#include "messages/cq.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

/// Gathers one handler's completions into a message for each CQ.
///
/// A completion tells the guest that its buffers are its own again. While another worker may still
/// be copying them, the outbox is held.
class CompletionOutbox {
 public:
  CompletionOutbox(const QpSpec& spec, CqShortcut send_cq, CqShortcut receive_cq)
      : spec_(spec), send_cq_(std::move(send_cq)), receive_cq_(std::move(receive_cq)) {}

  void add_send(const Completion& completion) { add(sends_.batch, completion); }
  void add_receive(const Completion& completion) { add(for_receives().batch, completion); }

  /// Each is of the completion of its kind that is added next.
  ShortMessage& add_short_fetch() { return sends_.short_messages.emplace_back(); }
  ShortMessage& add_short_receive() { return for_receives().short_messages.emplace_back(); }
  /// An XRC receive QP completes on the CQ of the SRQ in hand. The outbox must be empty.
  void receive_on(CqShortcut cq) { receive_cq_ = std::move(cq); }

  /// Nothing leaves until each hold is released.
  void hold() { ++holds_; }
  void release() { --holds_; }
  bool held() const { return holds_ > 0; }

  /// Keeps `fence` until the CQs have written all that the next `post` sends.
  void after_written(Fence fence) { waiting_.push_back(std::move(fence)); }

  void post() {
    if (held()) return;
    if (!receives_.batch.empty()) receive_cq_.call(take(receives_));
    if (!sends_.batch.empty()) send_cq_.call(take(sends_));
    for (const Fence& fence : waiting_) fence_cqs(fence);
    waiting_.clear();
  }

  /// Drops what has not left, and keeps `fence` until the CQs have written what has.
  void discard(const Fence& fence) {
    sends_ = {};
    receives_ = {};
    fence_cqs(fence);
  }

  /// It is not held, and only a command would have left a fence with it.
  void persist(Archive& archive) {
    archive.require(!held() && waiting_.empty(), "it is not at rest");
    for (Gathered* each : {&sends_, &receives_})
      persist_completions(archive, each->batch, each->short_messages);
  }

 private:
  struct Gathered {
    Batch<Completion> batch;
    Batch<ShortMessage> short_messages;
  };

  Gathered& for_receives() { return receive_cq_ == send_cq_ ? sends_ : receives_; }

  Completions take(Gathered& gathered) const {
    return {{spec_.handle, spec_.number, std::move(gathered.batch),
             std::move(gathered.short_messages)}};
  }

  static void add(Batch<Completion>& batch, const Completion& completion) {
    if (batch.size() == batch.capacity()) make_room(batch);
    batch.push_back(completion);
  }

  [[gnu::noinline]] static void make_room(Batch<Completion>& batch) {
    constexpr std::size_t usual_batch = 32;
    batch.reserve(std::max(usual_batch, 2 * batch.size()));
  }

  [[gnu::noinline]] void fence_cqs(const Fence& fence) const {
    caf::anon_send(send_cq_.handle(), Barrier{fence});
    if (receive_cq_ != send_cq_) caf::anon_send(receive_cq_.handle(), Barrier{fence});
  }

  const QpSpec& spec_;
  std::uint32_t holds_ = 0;
  CqShortcut send_cq_;
  CqShortcut receive_cq_;
  Gathered sends_;
  Gathered receives_;
  std::vector<Fence> waiting_;
};

}  // namespace verbena
