#pragma once
// How the types that several actors keep are saved, and which of their codes exist.

#include "messages/types/archive.hpp"
#include "messages/types/limits.hpp"
#include "messages/types/qp_attributes.hpp"
#include "messages/types/reports.hpp"
#include "messages/types/work.hpp"

namespace verbena {

bool is_known(Fault fault);
bool is_known(Opcode opcode);
bool is_known(CompletionOpcode opcode);
bool is_known(QpType type);
bool is_known(AsyncEvent event);
constexpr bool is_known(QpState state) { return state <= QpState::error; }
constexpr bool is_known(NetworkType network) { return network <= NetworkType::ipv6; }
constexpr bool is_known(MrKind kind) { return kind <= MrKind::indirect; }
constexpr bool is_known(QueueKind kind) { return kind <= QueueKind::card; }
constexpr bool is_known(Stall stall) { return stall <= Stall::peer_silent; }
constexpr bool is_known(Mtu mtu) { return mtu >= Mtu::bytes_256 && mtu <= Mtu::bytes_4096; }

void persist(Archive& archive, AccessFlags& access);
void persist(Archive& archive, Gid& gid);
void persist(Archive& archive, BoundGid& entry);
void persist(Archive& archive, Path& path);
void persist(Archive& archive, QpSpec& spec);
void persist(Archive& archive, SrqSpec::Xrc& xrc);
void persist(Archive& archive, SrqSpec& spec);
void persist(Archive& archive, QpAttributes& attributes);
void persist(Archive& archive, Operation& operation);
void persist(Archive& archive, ReceiveRequest& receive);
void persist(Archive& archive, Completion& completion);
void persist(Archive& archive, Traffic& traffic);

void persist_psn(Archive& archive, std::uint32_t& psn);
void persist_completions(Archive& archive, Batch<Completion>& batch,
                         Batch<ShortMessage>& short_messages);

}  // namespace verbena
