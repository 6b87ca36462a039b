#include "messages/types/archive.hpp"

namespace verbena {

// LEB128: seven bits in each byte, from the lowest, and the top bit says that more follow.
std::uint64_t Archive::number(std::uint64_t value) {
  constexpr std::uint8_t more = 0x80;
  if (!loading_) {
    std::uint64_t rest = value;
    for (; rest >= more; rest >>= 7) written_.push_back(static_cast<std::byte>(rest | more));
    written_.push_back(static_cast<std::byte>(rest));
    return value;
  }
  value = 0;
  for (int shift = 0; shift < 64 && !unread_.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(unread_.front());
    unread_ = unread_.subspan(1);
    value |= static_cast<std::uint64_t>(byte % more) << shift;
    if (byte < more) return value;
  }
  refuse(unread_.empty() ? "it ends too early" : "a number is too long");
  return 0;
}

std::uint64_t Archive::bounded(std::uint64_t value, std::uint64_t most, std::string_view name) {
  value = number(value);
  if (value <= most) return value;
  refuse(fmt::format("{} is {}, over the limit of {}", name, value, most));
  return loading_ ? 0 : value;
}

std::size_t Archive::count(std::size_t size, std::size_t most, std::string_view name) {
  size = bounded(size, most, name);
  return !loading_ || require(size <= unread_.size(), "it ends too early") ? size : 0;
}

void Archive::deadline(TimePoint& time, TimePoint now) {
  constexpr Duration longest = std::chrono::hours(3);  // past the longest timeout of a QP
  const Duration left = loading_ ? Duration{} : std::clamp(time - now, Duration{}, longest);
  const std::uint64_t nanoseconds = bounded(left.count(), longest.count(), "a wait");
  if (loading_) time = now + Duration(nanoseconds);
}

void Archive::field(std::string& text) {
  constexpr std::size_t longest = 256;
  list(text, longest, "a text's length",
       [this](char& letter) { field(reinterpret_cast<std::uint8_t&>(letter)); });
}

bool Archive::refuse(std::string_view cause) {
  if (ok()) outcome_ = failure("{}", cause);
  unread_ = {};
  return false;
}

void Archive::blame(std::string_view kind, std::uint32_t number) {
  if (!ok()) outcome_ = failure("{} {}: {}", kind, number, outcome_.error().message);
}

void Archive::append(const Archive& part) {
  require(part.outcome_);
  written_.insert(written_.end(), part.written_.begin(), part.written_.end());
}

}  // namespace verbena
