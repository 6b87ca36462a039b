#include "device/mlx5/send_rings.hpp"

#include "device/mlx5/key_codec.hpp"

namespace verbena::mlx5 {
namespace {

Checked<Opcode> operation_of(WqeOpcode opcode) {
  switch (opcode) {
    case WqeOpcode::nop: return Opcode::no_operation;
    case WqeOpcode::send_with_invalidate: return Opcode::send_with_invalidate;
    case WqeOpcode::write: return Opcode::write;
    case WqeOpcode::write_with_immediate: return Opcode::write_with_immediate;
    case WqeOpcode::send: return Opcode::send;
    case WqeOpcode::send_with_immediate: return Opcode::send_with_immediate;
    case WqeOpcode::read: return Opcode::read;
    case WqeOpcode::compare_swap: return Opcode::compare_swap;
    case WqeOpcode::fetch_add: return Opcode::fetch_add;
    case WqeOpcode::change_key: return Opcode::change_key;
    default: return refused(Fault::unsupported_opcode);
  }
}

[[gnu::noinline]] DatagramTarget decode_address_vector(WqeReader& wqe) {
  const auto vector = wqe.take<48>();
  const auto index_and_label = static_cast<std::uint32_t>(load_big<4>(&vector[28]));
  DatagramTarget target{
      .path = {.destination = Gid::from_address(std::span(vector).last<sizeof(Gid)>()),
               .flow_label = index_and_label & 0xf'ffff,
               .source_index = static_cast<std::uint8_t>(index_and_label >> 20),
               .hop_limit = static_cast<std::uint8_t>(vector[27]),
               .traffic_class = static_cast<std::uint8_t>(vector[26])},
      .qp = QpNumber{static_cast<std::uint32_t>(load_big<3>(&vector[9]))},
      .qkey = static_cast<std::uint32_t>(load_big<4>(&vector[0]))};
  std::memcpy(target.path.destination_mac.data(), &vector[20], sizeof(MacAddress));
  return target;
}

void decode_operands(WqeReader& wqe, QpType type, Operation& operation) {
  const Opcode opcode = operation.opcode;
  operation.solicited = wqe.solicited();
  if (has_immediate(opcode)) operation.immediate = wqe.immediate();
  if (opcode == Opcode::send_with_invalidate) operation.remote_key = wqe.key();
  if (type == QpType::xrc_send) {
    const SrqHandle srq = srq_named(load_big<3>(&wqe.take()[1]));
    operation.xrc_srq = std::min<std::uint32_t>(raw(srq), UINT16_MAX);  // which no SRQ has
  }
  if (is_send(opcode)) return;
  const WqeSegment remote = wqe.take();
  operation.remote_address = load_big<8>(&remote[0]);
  operation.remote_key = MemoryKey{static_cast<std::uint32_t>(load_big<4>(&remote[8]))};
  if (!is_atomic(opcode)) return;
  const WqeSegment operands = wqe.take();
  const bool swaps = opcode == Opcode::compare_swap;
  operation.compare_or_add = load_big<8>(&operands[swaps ? 8 : 0]);
  if (swaps) operation.swap = load_big<8>(&operands[0]);
}

Checked<> decode_data(WqeReader& wqe, const SendChecks& checks, SendRequest& send) {
  for (std::uint32_t count = 0; !wqe.at_end(); ++count) {
    if (count == checks.spec.max_send_sges) return refused(Fault::too_many_sges);
    const DataPointer data(wqe.take());
    if (!data.is_inline) {
      VERBENA_TRY(checks.add_sge(send, data.key, data.address, data.length));
    } else if (fetches(send.operation.opcode)) {
      return refused(Fault::malformed_request);
    } else {
      wqe.take_inline(send.buffer, sizeof data.length, data.length);
    }
  }
  if (!wqe.fits()) return refused(Fault::malformed_request);
  return checks.finish(send);
}

Checked<> decode_request(WqeReader& wqe, const SendChecks& checks, SendRequest& send) {
  send.wr_id = wqe.tag();
  send.signalled = wqe.signalled();
  if (!wqe.fits()) return refused(Fault::malformed_request);
  auto opcode = operation_of(wqe.opcode());
  VERBENA_TRY(opcode);
  VERBENA_TRY(checks.check_opcode(*opcode));
  send.operation.opcode = *opcode;
  if (is_local(*opcode)) return {};
  decode_operands(wqe, checks.spec.type, send.operation);
  if (is_datagram(checks.spec.type)) send.target = decode_address_vector(wqe);
  return decode_data(wqe, checks, send);
}

[[gnu::noinline]] SendVerdict judge(WqeReader& wqe, const Checked<>& decoded, KeyReach reach,
                                    const SendChecks& checks) {
  SendVerdict verdict{.fault = decoded ? Fault::none : decoded.error(),
                      .guest_opcode = raw(wqe.opcode())};
  if (!decoded || wqe.opcode() != WqeOpcode::change_key) return verdict;
  if (checks.spec.type == QpType::xrc_send) wqe.take();
  auto change = decode_key_change(wqe, reach, checks.spec.pd, checks.tables.keys);
  if (!change || !wqe.fits()) {
    verdict.fault = wqe.fits() ? change.error() : Fault::malformed_request;
  } else {
    verdict.key_change = std::move(*change);
  }
  return verdict;
}

Checked<> decode_frame(WqeReader& wqe, const MemoryKeyTable& keys, PdHandle pd,
                       FrameRequest& request) {
  const bool is_cut = wqe.opcode() == WqeOpcode::send_segments;
  if (wqe.opcode() == WqeOpcode::nop) return {};
  if (wqe.opcode() != WqeOpcode::send && !is_cut) return refused(Fault::unsupported_opcode);
  constexpr std::uint32_t checksum_flags = 0xc0;
  constexpr std::uint32_t start_of_headers = 14;
  const WqeSegment ethernet = wqe.take();
  request.offloads.checksums = (load_big<1>(&ethernet[4]) & checksum_flags) != 0;
  if (is_cut) request.offloads.segment_size = load_big<2>(&ethernet[6]);
  wqe.take_inline(request.buffer, start_of_headers, load_big<2>(&ethernet[12]));
  while (!wqe.at_end()) {
    const DataPointer data(wqe.take());
    if (data.is_inline) return refused(Fault::malformed_request);
    if (data.length == 0) continue;
    VERBENA_TRY(keys.resolve(request.buffer, pd, data.key, data.address, data.length, {}));
  }
  if (!wqe.fits()) return refused(Fault::malformed_request);
  return {};
}

}  // namespace

[[gnu::flatten]] std::optional<SendVerdict> SendRing::take(std::uint32_t count,
                                                           const SendChecks& checks,
                                                           Fifo<SendRequest>& sends) {
  for (; count > 0 && ready() > 0; --count) {
    SendRequest& send = sends.push_back();
    WqeReader wqe(ring_, taken_, ready());
    count_taken(wqe.blocks());
    const Checked<> decoded = decode_request(wqe, checks, send);
    if (!decoded || wqe.fenced() || is_local(send.operation.opcode)) {
      return judge(wqe, decoded, reach_, checks);
    }
  }
  return std::nullopt;
}

void SendRing::put_back(const SendRequest& send) {
  const std::uint16_t first = std::bit_cast<WqeTag>(send.wr_id).index;
  counts_.ready += static_cast<std::uint16_t>(taken_ - first);
  taken_ = first;
  --counts_.taken;
}

FrameRequest FrameRing::take(const MemoryKeyTable& keys) {
  WqeReader wqe(ring_, taken_, ready());
  count_taken(wqe.blocks());
  FrameRequest request{.wr_id = wqe.tag(), .signalled = wqe.signalled()};
  if (const Checked<> decoded = decode_frame(wqe, keys, pd_, request); !decoded) {
    request.fault = decoded.error();
    request.buffer = {};
  }
  return request;
}

}  // namespace verbena::mlx5
