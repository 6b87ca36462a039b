#include "tests/guest/programs/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace verbena::guest {
namespace {

std::uint8_t* map_pages(std::size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  succeed(pages == MAP_FAILED ? -1 : 0, "mmap");
  return static_cast<std::uint8_t*>(pages);
}

std::uint8_t next_pattern_byte(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<std::uint8_t>(state >> 56U) | 1U;
}

}  // namespace

Memory::Memory(ibv_pd* pd, std::size_t size)
    : pages_(map_pages(size), Unmap{size}), mr_(register_in(pd, full_access)) {}

void Memory::Unmap::operator()(std::uint8_t* pages) const { munmap(pages, size); }

ibv_sge Memory::sge(std::size_t offset, std::uint32_t size) const {
  return {target().address + offset, size, mr_->lkey};
}

Sges Memory::sges(std::size_t offset, std::uint32_t size, std::uint32_t count) const {
  Sges pieces;
  for (std::uint32_t left = count; left > 0; --left) {
    pieces.push_back(sge(offset, size / left));
    offset += pieces.back().length;
    size -= pieces.back().length;
  }
  return pieces;
}

Target Memory::target() const { return {reinterpret_cast<std::uint64_t>(pages_.get()), mr_->rkey}; }

Mr Memory::register_in(ibv_pd* pd, unsigned access) const {
  return Mr(created(ibv_reg_mr(pd, pages_.get(), bytes().size(), access), "ibv_reg_mr"));
}

void fill(Bytes bytes, std::uint64_t seed) {
  for (std::uint8_t& byte : bytes) byte = next_pattern_byte(seed);
}

bool is_filled(Bytes bytes, std::uint64_t seed) {
  for (const std::uint8_t byte : bytes) {
    if (byte != next_pattern_byte(seed)) return false;
  }
  return true;
}

bool is_zero(Bytes bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](std::uint8_t byte) { return byte == 0; });
}

}  // namespace verbena::guest
