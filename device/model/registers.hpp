#pragma once
// The seam between the adapter actor and a model's registers, commands and events.

#include <atomic>
#include <variant>

#include "base/fence.hpp"
#include "base/log.hpp"
#include "base/time.hpp"
#include "device/pci/interrupts.hpp"
#include "device/tables.hpp"
#include "messages/commands.hpp"

namespace verbena {

class Archive;

/// A request for the device actor, and what to do with its answer.
template <class Request, class T = void>
struct Asked {
  Request request;
  Callback<T> then;
};

using GuestCommand =
    std::variant<Asked<CreateContext>, Asked<CreatePd, PdHandle>, Asked<CreateMr, MrKeys>,
                 Asked<CreateCq, CqHandle>, Asked<CreateSrq, SrqHandle>, Asked<CreateQp, QpSpec>,
                 Asked<ModifyQp>, Asked<QueryQp, QpReport>, Asked<ArmSrq>,
                 Asked<QuerySrq, SrqReport>, Asked<DestroyObject>, Asked<AddGid>, Asked<RemoveGid>,
                 Asked<ResizeCq>, Asked<JoinGroup>, Asked<LeaveGroup>, Asked<SetLink>,
                 Asked<CreateFrameQueue, FrameQueueHandle>, Asked<SetFrameQueueReady>>;

/// The adapter as its register file sees it. What it calls back runs in the adapter's handlers.
class AdapterPort {
 public:
  virtual const Log& log() const = 0;
  virtual const DeviceTables& tables() const = 0;
  virtual Interrupts& interrupts() = 0;
  /// Otherwise guest memory must be left alone.
  virtual bool bus_master() const = 0;
  virtual TimePoint now() const = 0;
  virtual bool maps_doorbells() const = 0;
  /// What the guest last rang for one of its event queues: see `DoorbellAction::take_events`.
  virtual std::atomic<std::uint32_t>& events_taken(std::uint32_t event_queue) = 0;
  /// The registers have an event of their own for `RegisterFile::deliver_events`.
  virtual void deliver_events() = 0;

  /// One at a time, and only while a register write is held up for it.
  virtual void run(GuestCommand command) = 0;
  /// Calls `RegisterFile::reset`, and frees all that the guest made.
  virtual void reset_device(std::function<void()> then) = 0;

 protected:
  ~AdapterPort() = default;
};

/// A model's part of the adapter's state.
class RegisterFile {
 public:
  struct Delivery {
    bool any = false;   // events reached the guest
    bool more = false;  // others wait for room
  };

  virtual ~RegisterFile() = default;

  virtual std::uint64_t read(std::uint32_t offset, std::uint32_t size) = 0;
  /// The guest's write returns when `done` has passed.
  virtual void write(std::uint32_t offset, std::uint32_t size, std::uint64_t value,
                     const Fence& done) = 0;

  /// A driver has told it where its memory is.
  virtual bool has_driver() const = 0;
  /// Forgets the driver.
  virtual void reset() = 0;
  /// Tells the driver of a fatal error, as this card does.
  virtual void break_down(const Fence& done) = 0;
  virtual void lose(const HostRanges& ranges) = 0;

  // Events wait until `deliver_events` finds room for them.
  virtual void notify(CqHandle cq) = 0;
  virtual void raise(AsyncEvent event, QueueId queue) = 0;
  virtual void forget_events(QueueId queue) = 0;
  virtual Delivery deliver_events() = 0;

  /// Fills in what concerns the driver, its commands and its events.
  virtual void report(AdapterReport& report) const = 0;

  /// No command is under way. A load follows a `reset`, and writes nothing to guest memory.
  virtual void persist(Archive& archive) = 0;
};

}  // namespace verbena
