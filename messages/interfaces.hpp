// Every actor, and all that it accepts. The messages are in the header named after their actor.
// Between two actors messages arrive in the order sent; nothing else is assumed about order.
#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>

#include "messages/commands.hpp"
#include "messages/doorbells.hpp"
#include "messages/types/reports.hpp"
#include "messages/types/trace.hpp"

namespace verbena::msg {

/// Every response: a value, or the cause of a failure in words.
template <class T>
struct Answer {
  Result<T> result;
};

using caf::reacts_to;
template <class Request, class T = void>
using answers = typename caf::replies_to<Request>::template with<Answer<T>>;

// clang-format off
using AnyActor = caf::typed_actor<
    answers<struct AwaitFence>,
    reacts_to<struct Destroy>>;

/// The PCI function. The VMM speaks to this actor alone.
using AdapterActor = AnyActor::extend<
    answers<struct PciAccess, std::uint64_t>,
    answers<struct MapMemory>,
    answers<struct UnmapMemory>,
    answers<struct SetInterruptFd>,
    answers<struct Reset>,
    answers<struct InspectDevice, DeviceReport>,
    answers<struct Retrace, TraceReport>,
    answers<struct InjectFault>,
  answers<struct SetPaused>,
  answers<struct SaveDevice>,
  answers<struct RestoreDevice>,
    reacts_to<DoorbellsRung>,
    reacts_to<struct AwaitDoorbell>,
    reacts_to<struct AttachQueue>,
    reacts_to<struct DetachQueue>,
    reacts_to<struct NotifyCq>,
    reacts_to<struct RaiseEvent>,
    reacts_to<struct MemoryLost>>;

/// Keeps the guest's memory map and verbs objects, and starts and monitors its queues.
using DeviceActor = AnyActor::extend<
    answers<CreateContext>,
    answers<CreatePd, PdHandle>,
    answers<CreateMr, MrKeys>,
    answers<CreateCq, CqHandle>,
    answers<ResizeCq>,
    answers<CreateSrq, SrqHandle>,
    answers<CreateQp, QpSpec>,
    answers<ModifyQp>,
    answers<QueryQp, QpReport>,
    answers<ArmSrq>,
    answers<QuerySrq, SrqReport>,
    answers<DestroyObject>,
    answers<AddGid>,
    answers<RemoveGid>,
    answers<JoinGroup>,
    answers<LeaveGroup>,
    answers<SetLink>,
    answers<CreateFrameQueue, FrameQueueHandle>,
    answers<SetFrameQueueReady>,
    answers<MapMemory>,
    answers<UnmapMemory>,
    answers<struct SetActivity>,
    answers<Reset>,
    answers<InspectDevice, DeviceReport>,
    answers<InjectFault>,
    reacts_to<struct StartDevice>,
  reacts_to<struct PersistObjects>,
    reacts_to<struct Retired>,
    reacts_to<struct QueueFailed>,
    reacts_to<struct PollCq>,
    reacts_to<struct LocalRequests>>;

/// What all that use rings in guest memory have in common.
using QueueActor = AnyActor::extend<
    reacts_to<MemoryLost>,
    reacts_to<struct SaveQueue>,
  reacts_to<struct Suspend>>;

using QpActor = QueueActor::extend<
    answers<ModifyQp>,
    answers<QueryQp, QpReport>,
    answers<struct InspectQueue, QpReport>,
    reacts_to<Doorbell>,
    reacts_to<AwaitDoorbell>,
    reacts_to<struct ReceiveGrant>,
    reacts_to<struct FailQp>,
    reacts_to<struct WrapTransport>,
    reacts_to<struct XrcSrqEnds>,
    reacts_to<LocalRequests>,
    reacts_to<struct LocalReply>,
    reacts_to<struct RetryNow>,
    reacts_to<struct WirePackets>,
    reacts_to<struct NicCompletions>>;

/// QP1, which carries the connection manager's datagrams.
using MadChannelActor = QpActor::extend<
    answers<struct RegisterGid>,
    reacts_to<struct UnregisterGid>>;

using CqActor = QueueActor::extend<
    answers<ResizeCq>,
    answers<InspectQueue, CqReport>,
    reacts_to<struct Completions>,
    reacts_to<Arm>,
    reacts_to<struct FailCq>,
    reacts_to<struct Barrier>>;

using SrqActor = QueueActor::extend<
    answers<ArmSrq>,
    answers<InspectQueue, SrqReport>,
    reacts_to<Doorbell>,
    reacts_to<AwaitDoorbell>,
    reacts_to<struct WantReceive>,
    reacts_to<struct WithdrawFromSrq>,
    reacts_to<NicCompletions>>;

/// The guest's NIC, on a card that has one.
using EthernetActor = QueueActor::extend<
    answers<SetFrameQueueReady>,
    answers<InspectQueue, EthernetReport>,
    reacts_to<StartDevice>,
    reacts_to<struct AddFrameQueue>,
    reacts_to<struct RemoveFrameQueue>,
    reacts_to<Doorbell>,
    reacts_to<struct DeliverFrames>,
    reacts_to<struct TendUplink>,
    reacts_to<struct FramesFromVmm>>;

/// One for each runtime: says which device holds which GID, and switches Ethernet frames.
using FabricActor = AnyActor::extend<
    answers<struct ClaimGid>,
    reacts_to<struct ReleaseGid>,
    reacts_to<struct SetMembership>,
    reacts_to<struct PlugPort>,
    reacts_to<struct UnplugPort>,
    reacts_to<struct SwitchFrames>>;

/// One for each worker.
using WorkerAgentActor = AnyActor::extend<
    reacts_to<struct SetRoute>,
    reacts_to<struct SetTap>,
    reacts_to<struct WatchQuietDoorbells>,
    reacts_to<Barrier>>;
// clang-format on

/// Found by argument-dependent lookup, and so only for the types of this namespace.
void stays_in_process(const void* message);

}  // namespace verbena::msg

// CAF would otherwise want a way to serialise each message.
template <class Message>
requires requires(Message* message) { stays_in_process(message); }
struct caf::allowed_unsafe_message_type<Message> : std::true_type {};
