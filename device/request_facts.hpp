#pragma once
// Puts work requests back into the guest's own terms: addresses, keys and wr_ids.

#include "device/tables.hpp"
#include "messages/types/work.hpp"

namespace verbena {

RequestFacts facts_of(const SendRequest& send, const DeviceTables& tables);
RequestFacts facts_of(const ReceiveRequest& receive, const DeviceTables& tables);
/// Of a peer's request.
RequestFacts facts_of(const Operation& operation);

/// `bad_sge` is the one that the request's checks refused, if any.
Failure failure_of(const SendRequest& send, Fault fault, const DeviceTables& tables,
                   const std::optional<KeyRefusal>& bad_sge = {});
Failure failure_of(const ReceiveRequest& receive, Fault fault, const DeviceTables& tables);

/// "QP 2 at 10.0.0.1".
std::string name_of_peer(QpNumber qp, const Gid& address);

}  // namespace verbena
