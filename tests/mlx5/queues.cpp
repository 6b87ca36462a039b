#include "tests/mlx5/queues.hpp"

#include <atomic>

namespace verbena::mlx5::test {
namespace {

void publish(const Block& record, std::size_t word, std::uint32_t value) {
  std::atomic_ref(*reinterpret_cast<std::uint32_t*>(&record.bytes[4 * word]))
      .store(__builtin_bswap32(value));
}

std::array<std::byte, segment_size> pointer_to(const Range& range) {
  std::array<std::byte, segment_size> segment{};
  store_big<8>(store_big<4>(store_big<4>(segment.data(), range.length), range.key), range.address);
  return segment;
}

void describe_key(WritableBits key, const Range& covered) {
  for (const Field right : {field::key::local_write, field::key::remote_read,
                            field::key::remote_write, field::key::remote_atomic}) {
    key.set(right, 1);
  }
  key.set(field::key::tag, covered.key);
  key.set(field::key::start, covered.address);
  key.set(field::key::length, covered.length);
  key.set(field::key::log_page_size, 12);
}

Message key_command(std::uint32_t pd, KeyKind kind) {
  Message create(Command::create_mkey, 0, 272);
  create.context().set(field::key::pd, pd);
  create.context().set(field::key::qp, mask_24_bits);
  create.context().set(field::key::mode, raw(kind));
  create.context().set(field::key::list_capacity, 16);
  return create;
}

}  // namespace

Range register_pages(Card& card, std::uint32_t pd, const Block& block, std::uint64_t start) {
  Range range{0, start, static_cast<std::uint32_t>(block.bytes.size())};
  Message create = key_command(pd, KeyKind::pages);
  add_pages(create, block);
  create.bytes.resize(create.bytes.size() + 8);
  describe_key(create.context(), range);
  range.key = card.make(create) << 8;
  return range;
}

std::uint32_t make_free_key(Card& card, std::uint32_t pd, KeyKind kind) {
  Message create = key_command(pd, kind);
  create.context().set(field::key::free, 1);
  create.context().set(field::key::peer_may_invalidate, 1);
  return card.make(create) << 8;
}

// ---- WQEs ----

Wqe::Wqe(WqeOpcode opcode, std::uint32_t key) : bytes(segment_size) {
  constexpr std::uint8_t signalled = 8;
  store_big<1>(&bytes[3], raw(opcode));
  store_big<1>(&bytes[7], 1);
  store_big<1>(&bytes[11], signalled);
  store_big<4>(&bytes[12], key);
}

Wqe& Wqe::add(std::span<const std::byte> segments) {
  bytes.insert(bytes.end(), segments.begin(), segments.end());
  bytes.resize((bytes.size() + segment_size - 1) / segment_size * segment_size);
  store_big<1>(&bytes[7], bytes.size() / segment_size);
  return *this;
}

Wqe& Wqe::remote(const Range& range) {
  std::array<std::byte, segment_size> segment{};
  store_big<4>(store_big<8>(segment.data(), range.address), range.key);
  return add(segment);
}

Wqe& Wqe::data(const Range& range) { return add(pointer_to(range)); }

Wqe& Wqe::inline_data(std::span<const std::byte> given) {
  Bytes segments(4 + given.size());
  std::ranges::copy(given, store_big<4>(segments.data(), 1U << 31 | given.size()));
  return add(segments);
}

Wqe Umr::wqe() const {
  Bytes list(8 * pages.size());
  for (std::size_t index = 0; index < pages.size(); ++index) {
    store_big<8>(&list[8 * index], pages[index]);
  }
  for (const Range& range : ranges) std::ranges::copy(pointer_to(range), std::back_inserter(list));
  constexpr std::uint8_t inline_with_offset = 0x90;
  std::array<std::byte, 48> control{};
  store_big<1>(&control[0], inline_with_offset);
  store_big<2>(&control[4], (list.size() + segment_size - 1) / segment_size);
  store_big<2>(&control[6], skipped_pages / 2);
  store_big<8>(&control[8], mask);
  std::array<std::byte, 64> context{};
  const WritableBits key(context);
  describe_key(key, covered);
  key.set(field::key::free, mask == frees ? 1 : 0);
  key.set(field::key::pd, pd);
  key.set(field::key::qp, qp);
  return Wqe(WqeOpcode::change_key, covered.key).add(control).add(context).add(list);
}

// ---- CQs ----

Cq::Cq(Card& card, std::uint32_t log_size)
    : card_(card),
      size_(1U << log_size),
      entries_(card.allocate(std::size_t{size_} * 64)),
      record_(card.allocate(8)) {
  for (std::size_t entry = 0; entry < size_; ++entry)
    entries_.bytes[64 * entry + 63] = std::byte{1};
  Message create(Command::create_cq);
  add_pages(create, entries_);
  create.context().set(field::cq::log_size, log_size);
  create.context().set(field::cq::eq, card.eq);
  create.context().set(field::cq::uar, card.user_uar);
  create.context().set(field::cq::record, record_.address);
  number = card.make(create);
}

std::optional<Cqe> Cq::poll() {
  std::byte* const entry = &entries_.bytes[std::size_t{taken_ % size_} * 64];
  if (raw(std::atomic_ref(entry[63]).load()) % 2 != taken_ / size_ % 2) return std::nullopt;
  Cqe cqe;
  std::copy_n(entry, cqe.bytes.size(), cqe.bytes.begin());
  publish(record_, 0, ++taken_);
  return cqe;
}

Cqe Cq::next() {
  std::optional<Cqe> cqe;
  await("no completion came", [&] { return (cqe = poll()).has_value(); });
  return cqe.value_or(Cqe{});
}

void Cq::arm(bool solicited_only) {
  const std::uint32_t wish = events_ % 4 << 28 | (solicited_only ? 1U << 24 : 0) | taken_;
  publish(record_, 1, wish);
  card_.ring(card_.user_uar, uar::arm_cq, wish, number);
}

// ---- Work queues ----

WorkRings::WorkRings(Card& card) : card_(card), record_(card.allocate(8)) {}

void WorkRings::post(Wqe wqe) {
  store_big<3>(&wqe.bytes[4], number);
  for (std::size_t at = 0; at < wqe.bytes.size(); ++at) {
    sends_[(std::size_t{sent_} * block_size + at) % sends_.size()] = wqe.bytes[at];
  }
  ring_sends((wqe.bytes.size() + block_size - 1) / block_size);
}

void WorkRings::ring_sends(std::uint32_t blocks) {
  publish(record_, 1, (sent_ += blocks) & 0xffff);
  card_.ring(card_.user_uar, uar::first_send, 0, number << 8);
}

void WorkRings::receive(const Range& range) {
  std::byte* const entry = &receives_[std::size_t{received_ % size} * receive_stride];
  std::ranges::copy(pointer_to({.key = 0x100}), std::ranges::copy(pointer_to(range), entry).out);
  publish(record_, 0, ++received_ & 0xffff);
}

Qp::Qp(Card& card, const Cq& cq, const QpOptions& options) : WorkRings(card) {
  namespace of = field::qp;
  const Block pages = card.allocate(page_size);
  receives_ = pages.bytes.first(size * receive_stride);
  sends_ = pages.bytes.subspan(receives_.size(), size * block_size);
  Message create(Command::create_qp);
  add_pages(create, pages);
  const WritableBits qp = create.bits().from(field::command::qp_context);
  qp.set(of::service, raw(options.service));
  qp.set(of::pd, options.pd.value_or(card.pd));
  qp.set(of::is_kernels, options.is_kernels ? 1 : 0);
  qp.set(of::short_fetches, options.takes_short_messages ? 0x11 : 0);
  qp.set(of::short_receives, options.takes_short_messages ? 1 : 0);
  qp.set(of::log_receive_entries, log_size);
  qp.set(of::log_receive_stride, 1);
  qp.set(of::log_send_blocks, log_size);
  qp.set(of::send_cq, cq.number);
  qp.set(of::receive_cq, cq.number);
  qp.set(of::uar, card.user_uar);
  qp.set(of::record, record_.address);
  number = card.make(create);
}

void Qp::connect(const Gid& peer, std::uint32_t peer_number) {
  namespace of = field::qp;
  card_.make(Message(Command::to_reset_qp, number));
  sent_ = received_ = 0;
  for (const std::size_t word : {0, 1}) publish(record_, word, 0);
  for (const Command step : {Command::rst2init_qp, Command::init2rtr_qp, Command::rtr2rts_qp}) {
    Message change(step, number, 272);
    const WritableBits qp = change.bits().from(field::command::qp_context);
    for (const Field right : {of::remote_read, of::remote_write, of::remote_atomic})
      qp.set(right, 1);
    qp.set(of::mtu, raw(Mtu::bytes_1024));
    qp.set(of::peer, peer_number);
    qp.set(of::rnr_retry, 7);
    qp.set(of::min_rnr_timer, 1);
    qp.from(of::path).set(field::path::timeout, 8);
    qp.from(of::path).set(field::path::port, only_port);
    qp.from(of::path).set_bytes(field::path::destination, std::as_bytes(std::span(peer.bytes)));
    card_.make(change);
  }
}

std::uint32_t Qp::state() const {
  const Reply reply = card_.run(Message(Command::query_qp, number), 272);
  return reply.bits().from(field::command::qp_context).get(field::qp::state);
}

Netdev::Netdev(Card& card, const Cq& send_cq, const Cq& receive_cq) : WorkRings(card) {
  const auto make = [&](Command create, Command modify, const Cq& cq, std::uint32_t stride,
                        std::span<std::byte>& entries) {
    const Block pages = card.allocate(page_size);
    entries = pages.bytes.first(std::size_t{size} * stride);
    Message message(create);
    add_pages(message, pages);
    const WritableBits queue = message.bits().from(field::command::queue_context);
    const WritableBits ring = queue.from(field::queue::ring);
    queue.set(field::queue::cq, cq.number);
    ring.set(field::ring::pd, card.pd);
    ring.set(field::ring::uar, card.user_uar);
    ring.set(field::ring::record, record_.address);
    ring.set(field::ring::log_size, log_size);
    ring.set(field::ring::log_stride, std::countr_zero(stride));
    const std::uint32_t made = card.make(message);
    Message ready(modify, made, 272);
    ready.bits().from(field::command::queue_context).set(field::queue::state, 1);
    card.make(ready);
    return made;
  };
  make(Command::create_rq, Command::modify_rq, receive_cq, receive_stride, receives_);
  number = make(Command::create_sq, Command::modify_sq, send_cq, block_size, sends_);
}

}  // namespace verbena::mlx5::test
