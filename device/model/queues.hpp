#pragma once
// The seam between the queue actors and a model's rings.

#include <memory>
#include <optional>
#include <span>

#include "base/fifo.hpp"
#include "device/work_checks.hpp"
#include "messages/doorbells.hpp"
#include "messages/types/frame.hpp"

namespace verbena {

class Archive;

/// The device's end of a work queue. Requests are taken, and later released to make room.
class WorkSource {
 public:
  virtual ~WorkSource() = default;

  /// Looks at the guest's queue again. One that was once found corrupt stays empty until `rewind`.
  virtual Checked<> refresh() = 0;
  /// The QP goes to RESET, and the guest starts the queue afresh.
  virtual void rewind() = 0;
  /// Says whether the queue lies in these ranges. If so, it is empty from now on.
  virtual bool lose(const HostRanges& ranges) = 0;

  virtual void persist(Archive& archive) = 0;

  /// How many can be taken; or more than that, if requests differ in size.
  std::uint32_t ready() const { return counts_.ready; }
  std::uint32_t taken() const { return counts_.taken; }
  std::uint32_t outstanding() const { return counts_.taken + counts_.ready; }

  /// The guest sees the room after `publish`.
  void release(std::uint32_t count) {
    counts_.taken -= count;
    counts_.released += count;
  }
  void publish() {
    if (std::exchange(counts_.published, counts_.released) != counts_.released) show_released();
  }

 protected:
  struct Counts {
    std::uint32_t ready = 0;
    std::uint32_t taken = 0;     // and not released
    std::uint32_t released = 0;  // since the start
    std::uint32_t published = 0;
  };

  virtual void show_released() = 0;

  Counts counts_;
};

/// Why a send cannot simply be given to the transport: it is bad or local, or else it is fenced.
struct SendVerdict {
  Fault fault = Fault::none;       // what it is to complete with, unsent
  std::uint32_t guest_opcode = 0;  // for the log
  KeyChange key_change;
};

class SendSource : public WorkSource {
 public:
  /// Appends up to `count` of those that are ready. It stops early, with a verdict, after one that
  /// is bad, fenced or local.
  virtual std::optional<SendVerdict> take(std::uint32_t count, const SendChecks& checks,
                                          Fifo<SendRequest>& sends) = 0;

  /// This was the last to be taken, and is to be taken again.
  virtual void put_back(const SendRequest& send) = 0;
};

class ReceiveSource : public WorkSource {
 public:
  /// One must be ready.
  virtual ReceiveRequest take(const MemoryKeyTable& keys) = 0;
};

/// A send queue of the Ethernet port.
class FrameSource : public WorkSource {
 public:
  /// One must be ready.
  virtual FrameRequest take(const MemoryKeyTable& keys) = 0;
};

/// For polled doorbells: notices that the guest has posted to a queue, or armed a CQ.
class TailWatch {
 public:
  virtual ~TailWatch() = default;

  /// What has moved since the device last looked, by this or by the queue's own ring.
  virtual Doorbell look() = 0;
  virtual bool touches(const HostRanges& ranges) const = 0;
  /// The doorbell page that is rung for it, if that is not its context's.
  virtual std::optional<ContextHandle> page() const { return std::nullopt; }
};

/// Where a guest writes that it has armed a CQ, on a card whose doorbell only says to look there.
class ArmRecord {
 public:
  struct Wish {
    bool solicited_only = false;
    std::uint32_t consumed = 0;  // CQEs in all, modulo 2^24
  };

  /// Empty unless the guest has armed since the last event.
  virtual std::optional<Wish> read_arm() = 0;
  virtual void event_sent() = 0;

 protected:
  ~ArmRecord() = default;
};

/// The device's end of a CQ.
class CompletionSink {
 public:
  virtual ~CompletionSink() = default;

  /// Shows the guest as many as there is room for, and says how many.
  virtual Checked<std::uint32_t> write(const CompletionBatch& completions) = 0;
  /// How many the guest has not taken.
  virtual Checked<std::uint32_t> depth() const = 0;
  /// Says whether the queue lies in these ranges. If so, it takes no more.
  virtual bool lose(const HostRanges& ranges) = 0;

  virtual void persist(Archive& archive) = 0;

  virtual ArmRecord* arm_record() { return nullptr; }
  /// Of that record, if its doorbells are polled.
  virtual std::shared_ptr<TailWatch> watch() const { return nullptr; }
};

struct WorkQueues {
  std::unique_ptr<SendSource> sends;        // none for an SRQ
  std::unique_ptr<ReceiveSource> receives;  // none for a QP that takes its receives from SRQs
  std::shared_ptr<TailWatch> tails;         // none unless doorbells are polled
};

/// One queue of the Ethernet port: it has either sends or receives.
struct FrameRings {
  std::unique_ptr<FrameSource> sends;
  std::unique_ptr<ReceiveSource> receives;
  std::shared_ptr<TailWatch> tails;
};

// Where a create command says that its queue lies. The device opens it once the sizes have passed
// its checks.

class CqLayout {
 public:
  virtual ~CqLayout() = default;
  virtual Result<std::unique_ptr<CompletionSink>> open(ContextHandle context, std::uint32_t entries,
                                                       const DeviceTables& tables) const = 0;
  /// Moves a CQ of the same model here. That counts as one CQE, which tells the guest to follow.
  virtual Result<> take_over(CompletionSink& /*cq*/, std::uint32_t /*entries*/,
                             const DeviceTables& /*tables*/) const {
    return failure("this card cannot resize a CQ");
  }
};

class FrameQueueLayout {
 public:
  virtual ~FrameQueueLayout() = default;
  virtual Result<FrameRings> open(const DeviceTables& tables) const = 0;
};

class SrqLayout {
 public:
  virtual ~SrqLayout() = default;
  virtual Result<WorkQueues> open(const SrqSpec& spec, bool polled,
                                  const DeviceTables& tables) const = 0;
};

class QpLayout {
 public:
  virtual ~QpLayout() = default;
  virtual Result<WorkQueues> open(const QpSpec& spec, bool polled,
                                  const DeviceTables& tables) const = 0;
};

}  // namespace verbena
