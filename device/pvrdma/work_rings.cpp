#include "device/pvrdma/work_rings.hpp"

#include "device/pvrdma/page_directory.hpp"

namespace verbena::pvrdma {
namespace {

/// The provider passes libibverbs' numbers, which agree with the kernel's only up to the atomics.
Checked<Opcode> opcode_of(std::uint32_t code, ContextHandle context) {
  if (code > raw(Opcode::change_key)) return refused(Fault::unsupported_opcode);
  const bool lacks_key = context != ContextHandle::kernel && code == abi::user_send_with_invalidate;
  return lacks_key ? Opcode::send : static_cast<Opcode>(code);
}

void decode_operands(const abi::SendWqe& wqe, Operation& operation) {
  const Opcode opcode = operation.opcode;
  operation.solicited = (wqe.flags & abi::send_solicited) != 0;
  if (has_immediate(opcode)) operation.immediate = wqe.immediate_or_key;
  if (is_write(opcode) || opcode == Opcode::read) {
    operation.remote_address = wqe.rdma.remote_address;
    operation.remote_key = MemoryKey{wqe.rdma.rkey};
  } else if (is_atomic(opcode)) {
    operation.remote_address = wqe.atomic.remote_address;
    operation.remote_key = MemoryKey{wqe.atomic.rkey};
    operation.compare_or_add = wqe.atomic.compare_or_add;
    if (opcode == Opcode::compare_swap) operation.swap = wqe.atomic.swap;
  } else if (opcode == Opcode::send_with_invalidate || opcode == Opcode::local_invalidate) {
    operation.remote_key = MemoryKey{wqe.immediate_or_key};
  }
}

[[gnu::noinline]] DatagramTarget decode_target(const abi::DatagramFields& fields) {
  constexpr std::uint32_t flow_label_mask = 0xf'ffff;
  return {.path = {.destination = {fields.dgid},
                   .flow_label = fields.class_and_flow_label & flow_label_mask,
                   .destination_mac = fields.dmac,
                   .source_index = fields.gid_index,
                   .hop_limit = fields.hop_limit,
                   .traffic_class = static_cast<std::uint8_t>(fields.class_and_flow_label >> 20)},
          .qp = QpNumber{fields.remote_qpn & mask_24_bits},
          .qkey = fields.remote_qkey};
}

Checked<> decode_send(const abi::SendWqe& wqe, const std::byte* sges, const SendChecks& checks,
                      SendRequest& send) {
  send.wr_id = wqe.wr_id;
  send.signalled = checks.spec.signal_all || (wqe.flags & abi::send_signalled) != 0;
  auto opcode = opcode_of(wqe.opcode, checks.spec.context);
  VERBENA_TRY(opcode);
  VERBENA_TRY(checks.check_opcode(*opcode));
  send.operation.opcode = *opcode;
  decode_operands(wqe, send.operation);
  if (is_local(*opcode)) return {};

  if (wqe.sge_count > checks.spec.max_send_sges) return refused(Fault::too_many_sges);
  for (std::uint32_t i = 0; i < wqe.sge_count; ++i) {
    const auto sge = read_once<abi::Sge>(sges + i * sizeof(abi::Sge));
    const Checked<> added = checks.add_sge(send, MemoryKey{sge.lkey}, sge.address, sge.length);
    if (added) continue;
    // An inline send needs no key on other cards, so that is the likely cause of a bad one.
    const bool meant_inline =
        (wqe.flags & abi::send_inline) != 0 && added.error() != Fault::message_too_long;
    return refused(meant_inline ? Fault::inline_data : added.error());
  }
  if (checks.spec.type != QpType::rc) send.target = decode_target(wqe.datagram);
  return checks.finish(send);
}

[[gnu::noinline]] SendVerdict verdict_on(const abi::SendWqe& wqe, const Checked<>& checked) {
  SendVerdict verdict{.fault = checked ? Fault::none : checked.error(), .guest_opcode = wqe.opcode};
  if (checked && wqe.opcode == raw(Opcode::change_key)) {
    const abi::FastRegistrationFields& fields = wqe.fast_registration;
    verdict.key_change = {
        .key = MemoryKey{fields.key},
        .reach = KeyReach::pd,
        .must_be_free = true,
        .free = false,
        .tag = static_cast<std::uint8_t>(fields.key),
        .changed_access = known_access(~0U),
        .access = known_access(fields.access),
        .start = fields.iova,
        .length = fields.length,
        .extents = std::make_shared<DirectoryExtents>(GuestAddress{fields.directory},
                                                      fields.page_count, fields.page_shift)};
  }
  return verdict;
}

[[gnu::noinline]] void warn_of_inline(const SendChecks& checks) {
  checks.log.warn(
      "QP {}: the program asks for inline sends, which this card's driver lacks. Their buffers "
      "are read later, and must not be reused before their completions",
      raw(checks.spec.number));
}

}  // namespace

[[gnu::flatten]] std::optional<SendVerdict> SendRing::take(std::uint32_t count,
                                                           const SendChecks& checks,
                                                           Fifo<SendRequest>& sends) {
  for (; count > 0; --count) {
    SendRequest& send = sends.push_back();
    const std::byte* slot = take_slot();
    const auto wqe = read_once<abi::SendWqe>(slot);
    const Checked<> checked = decode_send(wqe, slot + sizeof wqe, checks, send);
    if ((wqe.flags & abi::send_inline) != 0) {
      send.wants_inline = true;
      if (!std::exchange(warned_of_inline_, true)) warn_of_inline(checks);
    }
    if (!checked || (wqe.flags & abi::send_fence) != 0 || is_local(send.operation.opcode)) {
      return verdict_on(wqe, checked);
    }
  }
  return std::nullopt;
}

[[gnu::flatten]] ReceiveRequest ReceiveRing::take(const MemoryKeyTable& keys) {
  const std::byte* slot = take_slot();
  const auto wqe = read_once<abi::ReceiveWqe>(slot);
  ReceiveRequest receive{.wr_id = wqe.wr_id};
  if (wqe.sge_count > max_sges_) {
    receive.capacity = max_message_size;
    receive.fault = Fault::too_many_sges;
    return receive;
  }
  for (std::uint32_t i = 0; i < wqe.sge_count; ++i) {
    const auto sge = read_once<abi::Sge>(slot + sizeof wqe + i * sizeof(abi::Sge));
    add_receive_sge(receive, keys, pd_, MemoryKey{sge.lkey}, sge.address, sge.length);
  }
  return receive;
}

}  // namespace verbena::pvrdma
