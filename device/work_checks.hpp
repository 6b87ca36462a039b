#pragma once
// What verbs asks of a work request. A model calls these as it decodes one.

#include "base/log.hpp"
#include "device/tables.hpp"
#include "messages/types/qp_attributes.hpp"
#include "messages/types/work.hpp"

namespace verbena {

/// For each send: `check_opcode`; then, unless it is local, `add_sge` for each SGE, and `finish`.
struct SendChecks {
  const QpSpec& spec;
  const QpAttributes& attributes;
  const DeviceTables& tables;
  const Log& log;
  mutable std::optional<KeyRefusal> bad_sge;  // the one that `add_sge` has refused for its key

  Checked<> check_opcode(Opcode opcode) const {
    const bool is_plain = opcode == Opcode::send || opcode == Opcode::send_with_immediate;
    if ((is_plain && spec.type != QpType::key_loader) || allows(opcode)) return {};
    return refused(Fault::unsupported_opcode);
  }

  Checked<> add_sge(SendRequest& send, MemoryKey key, std::uint64_t address,
                    std::uint32_t length) const {
    if (length == 0) return {};
    if (send.buffer.size() + length > max_message_size) return refused(Fault::message_too_long);
    const AccessFlags access = fetches(send.operation.opcode) ? Access::local_write : AccessFlags{};
    const Checked<> added = tables.keys.resolve(send.buffer, spec.pd, key, address, length, access);
    if (!added) [[unlikely]] {
      bad_sge = tables.keys.explain(added.error(), {address, length, key, spec.pd, access});
    }
    return added;
  }

  /// A datagram's target must be there, as the guest gave it.
  Checked<> finish(SendRequest& send) const {
    Operation& operation = send.operation;
    operation.length = static_cast<std::uint32_t>(send.buffer.size());
    VERBENA_TRY(check_length(operation));
    if (is_datagram(spec.type)) return finish_datagram(send);
    if (fetches(operation.opcode) && attributes.max_reads_sent == 0) {
      return refused(Fault::reads_not_allowed);
    }
    return {};
  }

  Checked<> check_length(const Operation& operation) const {
    const std::uint32_t length = operation.length;
    if (length > tables.limits.max_message) return refused(Fault::message_too_long);
    if (is_datagram(spec.type)) {
      if (spec.type == QpType::gsi && length != mad_size) return refused(Fault::bad_mad_length);
      if (length > bytes_of(tables.limits.mtu)) return refused(Fault::message_too_long);
    } else if (is_atomic(operation.opcode) && length != sizeof(std::uint64_t)) {
      return refused(Fault::bad_atomic_length);
    }
    return {};
  }

 private:
  bool allows(Opcode opcode) const {
    if (opcode == Opcode::no_operation) return true;
    if (spec.type == QpType::key_loader) return opcode == Opcode::change_key;
    if (is_datagram(spec.type)) return false;
    if (is_write(opcode)) return true;
    if (!is_local(opcode) && !is_reliable(spec.type)) return false;
    if (opcode == Opcode::read) return true;
    if (is_atomic(opcode)) return tables.limits.atomics;
    if (spec.context != ContextHandle::kernel) return false;
    // A storage target invalidates its peer's keys, and needs no fast key of its own.
    return opcode == Opcode::send_with_invalidate ||
           (is_local(opcode) && tables.limits.fast_registration);
  }

  [[gnu::noinline]] Checked<> finish_datagram(SendRequest& send) const {
    constexpr std::uint32_t own_qkey_bit = 1U << 31;

    if ((send.target.qkey & own_qkey_bit) != 0) send.target.qkey = attributes.qkey;
    if (!tables.resolve_source(send.target.path)) return refused(Fault::bad_source_gid);
    return {};
  }
};

/// Like a NIC, the device holds a bad SGE against a message only if that reaches it.
inline void add_receive_sge(ReceiveRequest& receive, const MemoryKeyTable& keys, PdHandle pd,
                            MemoryKey key, std::uint64_t address, std::uint32_t length) {
  receive.capacity += length;
  if (length == 0 || receive.fault != Fault::none) return;
  const auto resolved = keys.resolve(receive.buffer, pd, key, address, length, Access::local_write);
  if (resolved) return;
  receive.fault = resolved.error();
  receive.bad_sge = {address, length, key, pd, Access::local_write};
}

}  // namespace verbena
