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
  if (windows_.size() == most_windows) {
    return system_failure(fmt::format("a VMM may map {} windows", most_windows), ENOSPC);
  }
  Window& window = windows_[request.address];
  window = {request.size, request.offset, request.flags};
  if (fd < 0) return {};
  auto shared = share(window, request, fd);
  if (!shared) windows_.erase(request.address);
  return shared;
}

Result<> DmaWindows::share(Window& window, const DmaMap& request, int fd) {
  const bool is_writable = (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0;
  auto host = files_.take(fd, request.offset, request.size, is_writable);
  VERBENA_TRY(host);
  window.host = *host;
  auto lent = api_result(verbena_memory_map(device_, request.address, request.size, host->data(),
                                            is_writable ? 0 : VERBENA_MEMORY_READ_ONLY));
  if (!lent) files_.give_back(*host);
  return lent;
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

MemoryFiles DmaWindows::withdraw_all() {
  for (const auto& window : std::exchange(windows_, {})) take_from_device(window);
  return std::exchange(files_, MemoryFiles(tripwire_));
}

// One window at a time, so that the worker serves its other guests in between.
void DmaWindows::take_from_device(const Windows::value_type& window) const {
  // This cannot fail: the range is one that the device accepted.
  if (!window.second.host.empty()) verbena_memory_unmap(device_, window.first, window.second.size);
}

void DmaWindows::remove(Windows::const_iterator first, Windows::const_iterator last) {
  for (auto window = first; window != last; ++window) {
    take_from_device(*window);
    if (!window->second.host.empty()) files_.give_back(window->second.host);
  }
  windows_.erase(first, last);
}

bool DmaWindows::hides_word_at(std::uint64_t address) const {
  const auto window = holding(address);
  if (window == windows_.end() || address % sizeof(std::uint32_t) != 0) return false;
  const std::span<std::byte> bytes = window->second.host;
  if (bytes.empty()) return true;
  const auto* word = reinterpret_cast<const std::uint32_t*>(&bytes[address - window->first]);
  return __atomic_load_n(word, __ATOMIC_RELAXED) == 0;
}

void DmaWindows::pack(Parcel& parcel) const {
  for (const auto& [address, window] : windows_) {
    Parcel& entry = parcel.add("windows");
    entry.put("address", address);
    entry.put("size", window.size);
    entry.put("offset", window.offset);
    entry.put("flags", window.flags);
    if (!window.host.empty()) entry.lend("file", files_.file_of(window.host));
  }
}

Result<> DmaWindows::unpack(Parcel& parcel) {
  for (const Parcel& entry : parcel.lists["windows"]) {
    VERBENA_TRY(map({.flags = static_cast<std::uint32_t>(entry.number("flags")),
                     .offset = entry.number("offset"),
                     .address = entry.number("address"),
                     .size = entry.number("size")},
                    entry.fd("file")));
  }
  return {};
}

DmaWindows::Windows::const_iterator DmaWindows::holding(std::uint64_t address) const {
  const auto after = windows_.upper_bound(address);
  if (after == windows_.begin()) return windows_.end();
  const auto window = std::prev(after);
  return address - window->first < window->second.size ? window : windows_.end();
}

}  // namespace verbena::vfio_user
