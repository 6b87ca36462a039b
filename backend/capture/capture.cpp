#include "backend/capture/capture.hpp"

#include <array>

#include "backend/capture/pcapng.hpp"

namespace verbena::capture {
namespace {

template <class Block>
std::string text_of(const Block& block) {
  return {reinterpret_cast<const char*>(&block), sizeof block};
}

}  // namespace

Result<std::shared_ptr<Capture>> Capture::create(End wanted, std::uint32_t snap_length) {
  auto buffer = Mapping::create(buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  VERBENA_TRY(buffer);
  return std::make_shared<Capture>(wanted, snap_length, std::move(*buffer));
}

bool Capture::record(std::span<const std::byte> frame) {
  constexpr std::array<std::byte, 3> zeros{};
  const auto kept = frame.first(std::min<std::size_t>(frame.size(), snap_length_));
  const auto padding = std::span(zeros).first(-kept.size() & 3);
  pcapng::PacketHead head{.time = pcapng::Timestamp::now(),
                          .kept_size = static_cast<std::uint32_t>(kept.size()),
                          .frame_size = static_cast<std::uint32_t>(frame.size())};
  head.length =
      sizeof pcapng::packet_type + sizeof head + kept.size() + padding.size() + sizeof head.length;
  const bool fits =
      ring_.push(pcapng::packet_type, {std::as_bytes(std::span(&head, 1)), kept, padding,
                                       std::as_bytes(std::span(&head.length, 1))});
  if (!fits) lose(1);
  return fits;
}

std::string Capture::head() const {
  return text_of(pcapng::Section{}) + text_of(pcapng::Interface{.snap_length = snap_length_});
}

std::string Capture::take() {
  constexpr std::size_t enough = 256 * 1024;
  std::string blocks;
  ring_.take(blocks, enough);
  if (lost_.load(std::memory_order_relaxed) != lost_told_) blocks += statistics();
  return blocks;
}

std::string Capture::statistics() {
  lost_told_ = lost_.load(std::memory_order_relaxed);
  return text_of(pcapng::Statistics{.time = pcapng::Timestamp::now(), .lost = lost_told_});
}

}  // namespace verbena::capture
