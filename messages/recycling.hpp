#pragma once

#include <cstddef>
#include <vector>

namespace verbena {

/// Small blocks that a thread frees go back to that thread's own free lists while one of these is
/// alive on it, which keeps the steady data path off the heap and its locks.
class RecyclingScope {
 public:
  RecyclingScope();
  ~RecyclingScope();
  RecyclingScope(const RecyclingScope&) = delete;
  RecyclingScope& operator=(const RecyclingScope&) = delete;
};

void* take_block(std::size_t size);
void give_block(void* block, std::size_t size) noexcept;

template <class T>
struct Recycling {
  using value_type = T;
  Recycling() = default;
  template <class U>
  Recycling(const Recycling<U>& /*other*/) {}
  T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { give_block(block, count * sizeof(T)); }
  bool operator==(const Recycling&) const = default;
};

/// The vector that messages carry.
template <class T>
using Batch = std::vector<T, Recycling<T>>;

}  // namespace verbena
