#include "tools/driver/ram.hpp"

#include <cstring>
#include <numeric>
#include <stdexcept>

namespace verbena::driver {

Result<std::unique_ptr<Ram>> Ram::create(std::uint64_t address, std::size_t size) {
  UniqueFd file(::memfd_create("guest-ram", MFD_CLOEXEC));
  if (!file) return system_failure("memfd_create");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) return system_failure("ftruncate");
  auto mapping = Mapping::create(size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
  VERBENA_TRY(mapping);
  return std::make_unique<Ram>(address, std::move(file), std::move(*mapping));
}

std::span<std::byte> Ram::take(std::size_t page_count) {
  const std::size_t size = page_count * page_size;
  const std::lock_guard lock(mutex_);
  if (std::vector<std::byte*>& used = free_by_size_[size]; !used.empty()) {
    const std::span block(used.back(), size);
    used.pop_back();
    std::memset(block.data(), 0, size);
    return block;
  }
  if (size > bytes().size() - untouched_from_) throw std::runtime_error("guest RAM is used up");
  untouched_from_ += size;
  return bytes().subspan(untouched_from_ - size, size);
}

void Ram::give_back(std::span<std::byte> block) {
  const std::lock_guard lock(mutex_);
  free_by_size_[block.size()].push_back(block.data());
}

Pages::Pages(Ram& ram, std::size_t count, Layout layout)
    : ram_(ram), block_(ram.take(count)), pages_(count) {
  // A step that shares no factor with the count visits each page once.
  std::size_t step = std::max<std::size_t>(1, count * 3 / 8);
  while (count != 0 && std::gcd(step, count) != 1) --step;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t place = layout == Layout::contiguous ? i : count - 1 - i * step % count;
    pages_[i] = &block_[place * page_size];
  }
}

void Pages::write(std::size_t offset, std::span<const std::byte> bytes) const {
  for_each_piece(offset, bytes.size(), [&](std::span<std::byte> piece) {
    std::memcpy(piece.data(), bytes.data(), piece.size());
    bytes = bytes.subspan(piece.size());
  });
}

std::vector<std::byte> Pages::read(std::size_t offset, std::size_t length) const {
  std::vector<std::byte> bytes;
  bytes.reserve(length);
  for_each_piece(offset, length, [&](std::span<std::byte> piece) {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  });
  return bytes;
}

Directory::Directory(Ram& ram, std::size_t page_count)
    : pages_(ram, 1 + pages_for(page_count * sizeof(std::uint64_t))) {
  for (std::size_t i = 1; i < pages_.count(); ++i) {
    table(i - 1) = pages_.guest_address(i * page_size);
  }
}

Directory::Directory(const Pages& described) : Directory(described.ram(), described.count()) {
  for (std::size_t i = 0; i < described.count(); ++i) {
    page(i) = described.guest_address(i * page_size);
  }
}

}  // namespace verbena::driver
