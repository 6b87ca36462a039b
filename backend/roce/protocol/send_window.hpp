#pragma once

#include <algorithm>
#include <cstdint>

namespace verbena::roce {

/// How many packets may await their answer. A network of sockets and bridges drops what it cannot
/// take, so this grows and shrinks as TCP's congestion window does.
class SendWindow {
 public:
  static constexpr std::uint32_t least = 2;
  static constexpr std::uint32_t initial = 32;
  static constexpr std::uint32_t most = 256;

  std::uint32_t size() const { return size_; }

  void acknowledged(std::uint32_t packets) {
    if (size_ < threshold_) {
      size_ = std::min(size_ + packets, threshold_);
    } else if ((credit_ += packets) >= size_) {
      credit_ = 0;
      size_ = std::min(size_ + 1, most);
    }
  }

  /// A packet was lost, and later ones arrived.
  void halve() { size_ = threshold_ = std::max(size_ / 2, least); }

  /// Nothing came back.
  void collapse() {
    if (size_ > least) halve();
    size_ = least;
  }

 private:
  std::uint32_t size_ = initial;
  std::uint32_t threshold_ = most;  // below it the size doubles with each round trip
  std::uint32_t credit_ = 0;
};

}  // namespace verbena::roce
