#include "actors/ethernet/ethernet_port.hpp"

#include "actors/saved_queue.hpp"
#include "backend/ethernet/frame_headers.hpp"
#include "backend/ethernet/offloads.hpp"
#include "base/big_endian.hpp"

namespace verbena {
namespace {

// A batch ends when its bytes reach this. Each request and frame counts for some, however short.
constexpr std::size_t full_batch = 64 * 1024;
constexpr std::size_t least_cost = 512;
constexpr std::uint32_t most_batches_under_way = 2;

}  // namespace

WorkSource& EthernetPort::Queue::ring() const {
  return rings.sends ? static_cast<WorkSource&>(*rings.sends) : *rings.receives;
}

// ---- From the device ----

void EthernetPort::on(StartDevice&& /*start*/) {
  caf::anon_send(parts_.fabric,
                 PlugPort{parts_.fabric_id, handle(), parts_.mac, parts_.uplink != nullptr});
  if (parts_.uplink) parts_.uplink->start(self_);
}

void EthernetPort::on(AddFrameQueue&& add) {
  queues_.emplace(add.handle,
                  Queue{add.cq_handle, std::move(add.cq), std::move(*add.rings), add.ready});
}

void EthernetPort::on(SetFrameQueueReady&& set, const Promise<>& promise) {
  Queue& queue = queues_.at(set.queue);
  if (std::exchange(queue.ready, set.ready) != set.ready) queue.ring().rewind();
  promise({});
}

void EthernetPort::on(RemoveFrameQueue&& remove) {
  const auto removed = queues_.extract(remove.handle);
  if (removed && removed.mapped().cq)
    caf::anon_send(removed.mapped().cq.handle(), Barrier{remove.fence});
}

void EthernetPort::on(MemoryLost&& lost) {
  for (const auto& entry : queues_) entry.second.ring().lose(*lost.ranges);
}

void EthernetPort::on(Suspend&& suspend) {
  suspended_ = suspend.suspended;
  transmit();
}

// `FrameQueues` loads this, as it checks and charges each queue.
void EthernetPort::on(SaveQueue&& save) {
  write_page(save, [this](Archive& archive) {
    for (auto& [handle, queue] : queues_) {
      if (archive.flag(queue.cq && !queue.cq.context().has_ended())) archive(queue.cq_handle);
      archive.flag(queue.rings.sends != nullptr);
      archive(queue.ring(), queue.ready);
    }
  });
}

void EthernetPort::on(InspectQueue&& /*inspect*/, const Promise<EthernetReport>& promise) {
  EthernetReport report = counts_;
  report.actor = self_.report();
  report.mac = parts_.mac;
  report.link_up = shared_->tables->link_up;
  promise(report);
}

void EthernetPort::on(Destroy&& destroy) {
  self_.quit();
  if (parts_.uplink) parts_.uplink->stop();
  parts_.uplink = nullptr;  // the device's handle closes it, which may block
  caf::anon_send(parts_.fabric, UnplugPort{parts_.fabric_id, handle(), destroy.fence});
}

void EthernetPort::crashed(std::string_view cause) {
  shared_->log.error("the Ethernet port crashed: {}", cause);
}

// ---- Frames ----

bool EthernetPort::has_work(Queue& queue) const {
  if (!queue.ready || suspended_) return false;
  if (queue.ring().ready() > 0) return true;
  if (const Checked<> looked = queue.ring().refresh(); !looked) {
    shared_->log.warn("an Ethernet queue has stopped: {}", describe(looked.error()));
  }
  return queue.ring().ready() > 0;
}

void EthernetPort::transmit() {
  if (batches_under_way_ == most_batches_under_way) return;
  Outgoing outgoing;
  auto next = queues_.lower_bound(first_to_send_);
  for (std::size_t left = queues_.size(); left > 0 && outgoing.cost < full_batch; --left, ++next) {
    if (next == queues_.end()) next = queues_.begin();
    first_to_send_ = FrameQueueHandle{raw(next->first) + 1};
    if (next->second.rings.sends) take_requests(next->second, outgoing);
  }
  if (outgoing.cost == 0) return;
  post_completions();

  if (!shared_->tables->cable_plugged) outgoing.frames.clear();
  counts_.frames_forbidden += std::erase_if(outgoing.frames, [this](const Frame& frame) {
    return !ethernet::claims_only(parts_.allowed, *frame) ||
           (!parts_.allowed.empty() && ethernet::source_of(*frame) != parts_.mac);
  });
  counts_.frames_sent += outgoing.frames.size();
  const Fence delivered = self_.fence_then([this] {
    --batches_under_way_;
    transmit();
  });
  ++batches_under_way_;
  to_switch({PortSide::guest, std::move(outgoing.frames), std::make_shared<Fence>(delivered)});
}

// As on a wire, the sender is not told of a frame that is dropped for its size or its contents.
void EthernetPort::take_requests(Queue& queue, Outgoing& outgoing) {
  while (outgoing.cost < full_batch && has_work(queue)) {
    const FrameRequest request = queue.rings.sends->take(shared_->tables->keys);
    const std::size_t before = outgoing.frames.size();
    if (request.fault == Fault::none && request.buffer.size() <= ethernet::max_request_size) {
      FrameBytes bytes(request.buffer.size());
      request.buffer.read(0, bytes);
      ethernet::finish_frames(std::move(bytes), request.offloads, outgoing.frames);
    }
    outgoing.cost += request.buffer.size() + least_cost * (1 + outgoing.frames.size() - before);
    queue.ring().release(1);
    if (request.signalled || request.fault != Fault::none) {
      queue.completions.push_back({.wr_id = request.wr_id, .fault = request.fault});
    }
  }
}

void EthernetPort::on(Readable&& readable) {
  to_switch({PortSide::uplink, parts_.uplink->receive(readable), std::move(readable.pending)});
}

void EthernetPort::on(TendUplink&& tend) {
  if (parts_.uplink) tend.work(*parts_.uplink);
}

void EthernetPort::to_switch(Frames&& frames) const {
  std::erase_if(frames.frames, [](const Frame& frame) {
    return frame->size() < ethernet_header_size || frame->size() > max_frame_size;
  });
  if (frames.frames.empty()) return;
  caf::anon_send(parts_.fabric, SwitchFrames{std::move(frames), parts_.fabric_id, handle()});
}

void EthernetPort::on(DeliverFrames&& delivery) {
  if (delivery.side == PortSide::uplink) return parts_.uplink->send(delivery.frames);
  if (!shared_->tables->cable_plugged) return;
  for (const Frame& frame : delivery.frames) receive(*frame);
  post_completions();
}

// The frame goes to the first queue that has a receive, and is dropped if none has.
void EthernetPort::receive(const FrameBytes& frame) {
  const auto found = std::ranges::find_if(queues_, [this](auto& entry) {
    return entry.second.rings.receives && has_work(entry.second);
  });
  if (found == queues_.end()) return void(++counts_.frames_missed);
  Queue& queue = found->second;
  const ReceiveRequest receive = queue.rings.receives->take(shared_->tables->keys);
  queue.ring().release(1);
  Completion completion{.wr_id = receive.wr_id, .opcode = CompletionOpcode::receive_frame};
  if (frame.size() > receive.buffer.size()) {
    completion.fault = receive.fault != Fault::none ? receive.fault : Fault::receive_too_short;
  } else {
    receive.buffer.write(0, frame);
    completion.length = frame.size();
    completion.immediate = internet_sum(std::span(frame).subspan(ethernet_header_size));
  }
  ++(completion.fault == Fault::none ? counts_.frames_received : counts_.frames_missed);
  queue.completions.push_back(completion);
}

// The CQs must not take it for a QP's, so it has a handle that no QP has.
void EthernetPort::post_completions() {
  for (auto& [handle, queue] : queues_) {
    if (!queue.cq) queue.completions.clear();
    if (queue.completions.empty()) continue;
    queue.cq.post(
        Completions{{.qp = QpHandle{~0U}, .batch = std::exchange(queue.completions, {})}});
  }
}

}  // namespace verbena
