#include "adapter/vfio_user/dma_windows.hpp"

#include "adapter/vfio_user/api_result.hpp"

namespace verbena::vfio_user {

Result<> DmaWindows::map(const DmaMap& request, int fd) {
  if (request.size == 0 || request.size > UINT64_MAX - request.address) {
    return failure("{} bytes at {:#x} are no range", request.size, request.address);
  }
  const auto next = windows_.lower_bound(request.address);
  if (holding(request.address) != windows_.end() ||
      (next != windows_.end() && next->first < request.address + request.size)) {
    return system_failure(fmt::format("a window overlaps {:#x}", request.address), EEXIST);
  }
  if (windows_.size() == most_windows || (fd >= 0 && request.size > most_bytes - mapped_bytes_)) {
    return system_failure(
        fmt::format("a VMM may map {} windows and {} TiB", most_windows, most_bytes >> 40), ENOSPC);
  }
  Window& window = windows_[request.address];
  window.size = request.size;
  if (fd < 0) return {};
  auto shared = share(window, request, fd);
  if (!shared) windows_.erase(request.address);
  return shared;
}

Result<> DmaWindows::share(Window& window, const DmaMap& request, int fd) {
  const bool is_writable = (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0;
  auto mapping = Mapping::of_file(fd, request.offset, request.size, is_writable);
  VERBENA_TRY(mapping);
  window.mapping = std::move(*mapping);
  const std::span<std::byte> bytes = window.mapping.bytes();
  ::madvise(bytes.data(), bytes.size(), MADV_DONTDUMP);  // a guest's secrets stay out of core files
  window.watch.emplace(bytes, tripwire_);
  VERBENA_TRY(api_result(verbena_memory_map(device_, request.address, request.size, bytes.data(),
                                            is_writable ? 0 : VERBENA_MEMORY_READ_ONLY)));
  mapped_bytes_ += request.size;
  return {};
}

Result<> DmaWindows::unmap(std::uint64_t address, std::uint64_t size) {
  if (size > UINT64_MAX - address) return failure("{} bytes at {:#x} are no range", size, address);
  for (const std::uint64_t edge : {address, address + size}) {
    const auto window = holding(edge);
    if (window != windows_.end() && window->first != edge) {
      return failure("it would cut the window at {:#x}", window->first);
    }
  }
  remove(windows_.lower_bound(address), windows_.lower_bound(address + size));
  return {};
}

void DmaWindows::unmap_all() { remove(windows_.begin(), windows_.end()); }

void DmaWindows::remove(Windows::const_iterator first, Windows::const_iterator last) {
  for (auto window = first; window != last; ++window) {
    if (!window->second.watch) continue;
    // This cannot fail: the range is one that the device accepted.
    verbena_memory_unmap(device_, window->first, window->second.size);
    mapped_bytes_ -= window->second.size;
  }
  windows_.erase(first, last);
}

bool DmaWindows::hides_word_at(std::uint64_t address) const {
  const auto window = holding(address);
  if (window == windows_.end() || address % sizeof(std::uint32_t) != 0) return false;
  const std::span<std::byte> bytes = window->second.mapping.bytes();
  if (bytes.empty()) return true;
  const auto* word = reinterpret_cast<const std::uint32_t*>(&bytes[address - window->first]);
  return __atomic_load_n(word, __ATOMIC_RELAXED) == 0;
}

DmaWindows::Windows::const_iterator DmaWindows::holding(std::uint64_t address) const {
  const auto after = windows_.upper_bound(address);
  if (after == windows_.begin()) return windows_.end();
  const auto window = std::prev(after);
  return address - window->first < window->second.size ? window : windows_.end();
}

}  // namespace verbena::vfio_user
