#include "device/page_directory.hpp"

#include "device/abi.hpp"

namespace verbena {
namespace {

Result<std::byte*> page_at(const GuestMemory& memory, GuestAddress address, Use use,
                           std::string_view what) {
  if (raw(address) % page_size != 0) {
    return failure("the {} at {:#x} is not page-aligned", what, raw(address));
  }
  if (std::byte* page = memory.host_address(address, page_size, use)) return page;
  return failure("the {} at {:#x} is not in {}guest memory", what, raw(address),
                 use == Use::write ? "writable " : "");
}

GuestAddress entry_of(const std::byte* page, std::uint32_t index) {
  return read_once<GuestAddress>(page + index * sizeof(GuestAddress));
}

}  // namespace

Result<RegionPtr> read_page_directory(const GuestMemory& memory, GuestAddress directory,
                                      std::uint32_t page_count, Use use) {
  if (page_count == 0 || page_count > abi::max_directory_pages) {
    return failure("a page directory has 1 to {} pages, not {}", abi::max_directory_pages,
                   page_count);
  }
  auto tables = page_at(memory, directory, Use::read, "page directory");
  VERBENA_TRY(tables);

  std::vector<Region::Run> runs;
  Result<std::byte*> table;
  const GuestMemory::Window* window = nullptr;
  const std::byte* end_of_run = nullptr;
  for (std::uint32_t index = 0; index < page_count; ++index) {
    if (index % abi::directory_fanout == 0) {
      table = page_at(memory, entry_of(*tables, index / abi::directory_fanout), Use::read,
                      "page table");
      VERBENA_TRY(table);
    }
    const GuestAddress address = entry_of(*table, index % abi::directory_fanout);
    // A walk holds its worker, and most pages lie in the same range as the one before.
    if (window == nullptr || raw(address) - raw(window->address) >= window->host.size() ||
        raw(address) % page_size != 0) {
      VERBENA_TRY(page_at(memory, address, use, "page"));
      window = memory.window_at(address, use);
    }
    std::byte* page = &window->host[raw(address) - raw(window->address)];
    // Two of the VMM's ranges may be neighbours on the host, but an alias needs a run of one.
    if (page != end_of_run || window->address == address) runs.push_back({page, 0});
    runs.back().end = (std::uint64_t{index} + 1) * page_size;
    end_of_run = page + page_size;
  }
  runs.shrink_to_fit();
  return std::make_shared<const Region>(std::move(runs));
}

}  // namespace verbena
