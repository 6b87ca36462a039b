#include "tools/driver/mlx5/wqes.hpp"

#include "device/mlx5/fields.hpp"

namespace verbena::driver {
namespace {

using mlx5::segment_size;

constexpr std::uint32_t address_vector_segments = 3;
constexpr std::uint32_t key_control_segments = 3;
constexpr std::uint32_t key_context_segments = 4;

/// Zeroed.
std::byte* add(SendSegments& wqe, std::uint32_t segments = 1) {
  std::byte* const start = &wqe.bytes[std::size_t{wqe.count} * segment_size];
  wqe.count += segments;
  return std::fill_n(start, segments * segment_size, std::byte{}), start;
}

void store_pointer(std::byte* at, const abi::Sge& sge) {
  store_big<8>(store_big<4>(store_big<4>(at, sge.length), sge.lkey), sge.address);
}

/// One that verbs does not have goes to the card as it is.
mlx5::WqeOpcode code_of(std::uint32_t opcode) {
  using enum mlx5::WqeOpcode;
  switch (opcode) {
    case raw(Opcode::write): return write;
    case raw(Opcode::write_with_immediate): return write_with_immediate;
    case raw(Opcode::send): return send;
    case raw(Opcode::send_with_immediate): return send_with_immediate;
    case raw(Opcode::read): return read;
    case raw(Opcode::compare_swap): return compare_swap;
    case raw(Opcode::fetch_add): return fetch_add;
    case raw(Opcode::send_with_invalidate): return send_with_invalidate;
    case raw(Opcode::local_invalidate):
    case raw(Opcode::change_key): return change_key;
    default: return static_cast<mlx5::WqeOpcode>(opcode);
  }
}

void add_address_vector(SendSegments& wqe, const abi::DatagramFields& target) {
  constexpr std::uint32_t extended = 1U << 31, has_grh = 1U << 30;
  std::byte* const vector = add(wqe, address_vector_segments);
  store_big<4>(vector, target.remote_qkey);
  store_big<4>(vector + 8, extended | target.remote_qpn);
  std::memcpy(vector + 20, target.dmac.data(), target.dmac.size());
  store_big<1>(store_big<1>(vector + 26, target.class_and_flow_label >> 20), target.hop_limit);
  store_big<4>(vector + 28, has_grh | std::uint32_t{target.gid_index} << 20 |
                                (target.class_and_flow_label & 0xf'ffff));
  std::memcpy(vector + 32, target.dgid.data(), target.dgid.size());
}

void add_remote(SendSegments& wqe, std::uint64_t address, std::uint32_t key) {
  store_big<4>(store_big<8>(add(wqe), address), key);
}

void add_atomic(SendSegments& wqe, const abi::AtomicFields& atomic, bool swaps) {
  add_remote(wqe, atomic.remote_address, atomic.rkey);
  std::byte* const compare = store_big<8>(add(wqe), swaps ? atomic.swap : atomic.compare_or_add);
  if (swaps) store_big<8>(compare, atomic.compare_or_add);
}

// A key change has a mask of the fields that it sets.
void add_registration(SendSegments& wqe, const abi::FastRegistrationFields& fields,
                      std::uint32_t dma_key) {
  constexpr std::uint8_t must_be_free = 0x20;
  constexpr std::uint64_t range_rights_tag_and_state = 0x203c'2043;
  const std::uint32_t list_segments = (std::min(fields.page_count, 0xffffU) + 1) / 2;
  std::byte* const control = add(wqe, key_control_segments);
  store_big<1>(control, must_be_free);
  store_big<2>(control + 4, list_segments);
  store_big<8>(control + 8, range_rights_tag_and_state);
  const mlx5::WritableBits key(
      {add(wqe, key_context_segments), std::size_t{key_context_segments} * segment_size});
  describe_key(key, fields.iova, fields.length, AccessFlags::from_bits(fields.access));
  key.set(mlx5::field::key::tag, fields.key);
  key.set(mlx5::field::key::log_page_size, fields.page_shift);
  store_pointer(add(wqe), {fields.directory, list_segments * segment_size, dma_key});
}

void add_invalidation(SendSegments& wqe) {
  constexpr std::uint64_t state = 0x2000'0000;
  store_big<8>(add(wqe, key_control_segments) + 8, state);
  mlx5::WritableBits({add(wqe, key_context_segments), segment_size}).set(mlx5::field::key::free, 1);
}

bool add_inline(SendSegments& wqe, std::span<const std::byte> bytes) {
  constexpr std::uint32_t is_inline = 1U << 31;
  const std::size_t segments = (sizeof is_inline + bytes.size() + segment_size - 1) / segment_size;
  if (wqe.count + segments > SendSegments::most) return false;
  std::ranges::copy(bytes, store_big<4>(add(wqe, segments), is_inline | bytes.size()));
  return true;
}

std::uint8_t flags_of(const abi::SendWqe& request, bool signal_all) {
  constexpr std::uint8_t solicited = 2, signalled = 8, fenced = 0x80;
  const auto has = [&](std::uint32_t flag) { return (request.flags & flag) != 0; };
  return (has(abi::send_solicited) ? solicited : 0) | (has(abi::send_fence) ? fenced : 0) |
         (has(abi::send_signalled) || signal_all ? signalled : 0);
}

}  // namespace

std::uint32_t most_segments(const QpOptions& options, bool is_kernel) {
  if (is_datagram(options.type)) return 1 + address_vector_segments + options.send_sges;
  const std::uint32_t of_key_change = 2 + key_control_segments + key_context_segments;
  return std::max({2 + options.send_sges, 4U, is_kernel ? of_key_change : 0});
}

bool encode_send(const SendWr& wr, const Sender& sender, SendSegments& wqe) {
  const abi::SendWqe& request = wr.wqe;
  const auto opcode = static_cast<Opcode>(request.opcode);
  std::byte* const control = add(wqe);
  std::uint32_t key = request.immediate_or_key;
  if (has_immediate(opcode)) key = __builtin_bswap32(key);

  if (is_datagram(sender.type)) {
    add_address_vector(wqe, request.datagram);
  } else if (is_write(opcode) || opcode == Opcode::read) {
    add_remote(wqe, request.rdma.remote_address, request.rdma.rkey);
  } else if (is_atomic(opcode)) {
    add_atomic(wqe, request.atomic, opcode == Opcode::compare_swap);
  } else if (opcode == Opcode::change_key) {
    key = request.fast_registration.key;
    add_registration(wqe, request.fast_registration, sender.dma_key);
  } else if (opcode == Opcode::local_invalidate) {
    add_invalidation(wqe);
  }
  if (!wr.inline_data.empty() && !add_inline(wqe, wr.inline_data)) return false;
  for (const abi::Sge& sge : wr.sges) {
    if (wqe.count == SendSegments::most) return false;
    if (sge.length != 0) store_pointer(add(wqe), sge);
  }
  store_big<1>(control + 3, raw(code_of(request.opcode)));
  store_big<1>(store_big<3>(control + 4, sender.number), wqe.count);
  store_big<4>(store_big<1>(control + 11, flags_of(request, sender.signal_all)), key);
  return true;
}

bool encode_receive(const ReceiveWr& wr, std::span<std::byte> entry) {
  constexpr abi::Sge end_of_list{.lkey = 0x100};
  for (const abi::Sge& sge : wr.sges) {
    if (sge.length == 0) continue;
    if (entry.empty()) return false;
    store_pointer(entry.data(), sge);
    entry = entry.subspan(segment_size);
  }
  if (!entry.empty()) store_pointer(entry.data(), end_of_list);
  return true;
}

void describe_key(mlx5::WritableBits key, std::uint64_t start, std::uint64_t length,
                  AccessFlags access) {
  namespace of = mlx5::field::key;
  key.set(of::local_write, access.has(Access::local_write) ? 1 : 0);
  key.set(of::remote_read, access.has(Access::remote_read) ? 1 : 0);
  key.set(of::remote_write, access.has(Access::remote_write) ? 1 : 0);
  key.set(of::remote_atomic, access.has(Access::remote_atomic) ? 1 : 0);
  key.set(of::start, start);
  key.set(of::length, length);
  key.set(of::log_page_size, std::countr_zero(page_size));
}

}  // namespace verbena::driver
