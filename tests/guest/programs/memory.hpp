#pragma once

#include <span>
#include <vector>

#include "tests/guest/programs/device.hpp"

namespace verbena::guest {

using Bytes = std::span<std::uint8_t>;
using Mr = Owned<ibv_mr, ibv_dereg_mr>;
using Sges = std::vector<ibv_sge>;

inline constexpr unsigned remote_access =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr unsigned full_access = IBV_ACCESS_LOCAL_WRITE | remote_access;

/// A place in a peer's memory.
struct Target {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;

  Target operator+(std::uint64_t offset) const { return {address + offset, rkey}; }
};

/// Zeroed, page-aligned memory, registered for every kind of access.
class Memory {
 public:
  Memory(ibv_pd* pd, std::size_t size);

  Bytes bytes() const { return {pages_.get(), pages_.get_deleter().size}; }
  Bytes bytes(std::size_t offset, std::size_t size) const { return bytes().subspan(offset, size); }
  ibv_sge sge(std::size_t offset, std::uint32_t size) const;
  /// The same range as `sge`, cut into `count` pieces.
  Sges sges(std::size_t offset, std::uint32_t size, std::uint32_t count) const;
  Target target() const;
  /// Registers the same bytes once more.
  Mr register_in(ibv_pd* pd, unsigned access) const;

 private:
  struct Unmap {
    void operator()(std::uint8_t* pages) const;
    std::size_t size;
  };

  std::unique_ptr<std::uint8_t, Unmap> pages_;
  Mr mr_;
};

/// Fills with bytes that depend on the seed and the position, and are never zero.
void fill(Bytes bytes, std::uint64_t seed);
bool is_filled(Bytes bytes, std::uint64_t seed);
bool is_zero(Bytes bytes);

}  // namespace verbena::guest
