#include "messages/recycling.hpp"

#include <array>
#include <bit>
#include <new>

namespace verbena {
namespace {

constexpr std::size_t smallest_block = 64;
constexpr std::size_t size_classes = 10;  // up to 32 KiB
#ifdef VERBENA_SANITIZED
constexpr std::size_t kept_bytes_per_class = 0;  // a recycled block would hide a use after free
#else
constexpr std::size_t kept_bytes_per_class = std::size_t{2} << 20;
#endif

struct FreeBlock {
  FreeBlock* next;
};

struct FreeList {
  FreeBlock* head;
  std::size_t room;  // in blocks; 0 outside a RecyclingScope
};

constinit thread_local std::array<FreeList, size_classes> free_lists{};

std::size_t class_of(std::size_t size) {
  return std::bit_width((size - (size != 0)) / smallest_block);
}

}  // namespace

RecyclingScope::RecyclingScope() {
  for (std::size_t i = 0; i < size_classes; ++i) {
    free_lists[i].room = kept_bytes_per_class / (smallest_block << i);
  }
}

RecyclingScope::~RecyclingScope() {
  for (FreeList& list : free_lists) {
    while (FreeBlock* block = list.head) {
      list.head = block->next;
      ::operator delete(block);
    }
    list.room = 0;
  }
}

void* take_block(std::size_t size) {
  const std::size_t index = class_of(size);
  if (index >= size_classes) return ::operator new(size);
  FreeList& list = free_lists[index];
  FreeBlock* block = list.head;
  if (block == nullptr) return ::operator new(smallest_block << index);
  list.head = block->next;
  ++list.room;
  return block;
}

void give_block(void* block, std::size_t size) noexcept {
  const std::size_t index = class_of(size);
  if (index >= size_classes || free_lists[index].room == 0) return ::operator delete(block);
  FreeList& list = free_lists[index];
  list.head = new (block) FreeBlock{list.head};
  --list.room;
}

}  // namespace verbena
