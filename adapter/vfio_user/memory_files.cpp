#include "adapter/vfio_user/memory_files.hpp"

#include <fcntl.h>

namespace verbena::vfio_user {

Result<std::span<std::byte>> MemoryFiles::take(int fd, std::uint64_t offset, std::uint64_t size,
                                               bool is_writable) {
  auto file = Mapping::examine(fd, offset, size);
  VERBENA_TRY(file);
  const Source source{file->st_dev, file->st_ino, is_writable};
  // Two descriptors of one device file need not give the same memory.
  const bool is_regular = S_ISREG(file->st_mode);
  bool is_first = true;
  for (View& view : views_) {
    if (!is_regular || view.source != source) continue;
    if (view.has_free(offset, size)) return view.take(offset, size);
    is_first = false;
  }

  const std::uint64_t room = most_bytes - std::min(mapped_bytes_, most_bytes);
  if (views_.size() == most_mappings || size > room) {
    return system_failure(
        fmt::format("a VMM may map {} files and {} TiB", most_mappings, most_bytes >> 40), ENOSPC);
  }
  const auto length = static_cast<std::uint64_t>(file->st_size);
  const bool is_whole = is_regular && is_first && length <= room;
  const std::uint64_t first = is_whole ? 0 : offset;
  auto mapping = Mapping::of_file(fd, first, is_whole ? length : size, is_writable);
  VERBENA_TRY(mapping);
  UniqueFd kept(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!kept) return system_failure("cannot keep the memory file");
  const std::span<std::byte> extent = mapping->extent();
  ::madvise(extent.data(), extent.size(), MADV_DONTDUMP);  // a guest's secrets stay out of cores
  mapped_bytes_ += extent.size();
  View& view = views_.emplace_back(source, first, std::move(*mapping), *tripwire_);
  view.file = std::move(kept);
  return view.take(offset, size);
}

void MemoryFiles::give_back(std::span<std::byte> part) {
  const auto view =
      std::ranges::find_if(views_, [&](const View& each) { return each.holds(part); });
  view->parts.erase(view->offset + (part.data() - view->mapping.bytes().data()));
  if (!view->parts.empty()) return;
  mapped_bytes_ -= view->mapping.extent().size();
  views_.erase(view);
}

int MemoryFiles::file_of(std::span<std::byte> part) const {
  return std::ranges::find_if(views_, [&](const View& each) { return each.holds(part); })
      ->file.get();
}

bool MemoryFiles::View::holds(std::span<std::byte> part) const {
  const std::span<std::byte> bytes = mapping.bytes();
  return part.data() >= bytes.data() && part.data() < bytes.data() + bytes.size();
}

bool MemoryFiles::View::has_free(std::uint64_t first, std::uint64_t size) const {
  if (first < offset || first + size > offset + mapping.bytes().size()) return false;
  const auto after = parts.lower_bound(first + size);
  return after == parts.begin() || std::prev(after)->second <= first;
}

std::span<std::byte> MemoryFiles::View::take(std::uint64_t first, std::uint64_t size) {
  parts.emplace(first, first + size);
  return mapping.bytes().subspan(first - offset, size);
}

}  // namespace verbena::vfio_user
