#include "backend/verbs/alias.hpp"

#include <fstream>

#include "backend/verbs/huge_file.hpp"

namespace verbena {
namespace {

/// An alias takes a mapping for each run, and leaves the rest of the process a third at least.
Result<> check_mapping_count(std::size_t runs) {
  constexpr std::uint64_t default_max_map_count = 65'530;
  std::uint64_t most = 0;
  if (!(std::ifstream("/proc/sys/vm/max_map_count") >> most)) most = default_max_map_count;
  const std::uint64_t needed = runs + runs / 2;
  if (needed <= most) return {};
  return failure(
      "the region's pages lie in {} separate runs, too many for the host's vm.max_map_count of {}: "
      "raise that to {} with sysctl, or give the guest's program huge pages",
      runs, most, needed);
}

Result<Alias> alias_of_small_pages(const Region& region) {
  auto alias =
      Mapping::create(region.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  VERBENA_TRY(alias);
  std::byte* first_page = alias->bytes().data();
  std::uint64_t offset = 0;
  for (const Region::Run& run : region.runs()) {
    // An old size of 0 leaves the original where it is.
    if (::mremap(run.start, 0, run.end - offset, MREMAP_MAYMOVE | MREMAP_FIXED,
                 first_page + offset) == MAP_FAILED) {
      return system_failure(errno == ENOMEM
                                ? "cannot alias the region's pages; raise vm.max_map_count"
                                : "cannot alias the region's pages; guest memory must be shared "
                                  "(share=on), and all of it have pages of one size");
    }
    offset = run.end;
  }
  return Alias{std::move(*alias), first_page};
}

/// Linux maps these only whole, and only from their file.
Result<Alias> alias_of_huge_pages(const Region& region, HugeFiles& files, const HugePlace& first) {
  const std::uint64_t huge = first.page_size;
  const auto whole = [huge](std::uint64_t bytes) { return (bytes + huge - 1) / huge * huge; };
  const std::uint64_t lead = first.offset % huge;
  constexpr int shared = MAP_SHARED | MAP_NORESERVE;
  auto alias = Mapping::create(whole(lead + region.size()), PROT_NONE, shared, first.fd);
  VERBENA_TRY(alias);
  std::byte* const first_page = alias->bytes().data() + lead;

  std::uint64_t offset = 0;
  for (const Region::Run& run : region.runs()) {
    const auto place = files.locate({run.start, run.end - offset});
    VERBENA_TRY(place);
    const std::uint64_t skipped = offset == 0 ? lead : 0;
    if (place->page_size != huge || place->offset % huge != skipped ||
        (lead + offset) % huge != skipped) {
      return failure(
          "the region is scattered in pieces smaller than a huge page, which Linux cannot map "
          "again from hugetlbfs: give the guest's program huge pages of {} KiB, or give the guest "
          "memory that is not on hugetlbfs",
          huge / 1024);
    }
    if (::mmap(first_page + offset - skipped, whole(skipped + run.end - offset), place->protection,
               shared | MAP_FIXED, place->fd,
               static_cast<off_t>(place->offset - skipped)) == MAP_FAILED) {
      return system_failure("cannot alias the region's huge pages");
    }
    offset = run.end;
  }
  return Alias{std::move(*alias), first_page};
}

}  // namespace

Result<Alias> make_alias(const Region& region) {
  VERBENA_TRY(check_mapping_count(region.runs().size()));
  Result<Alias> alias = alias_of_small_pages(region);
  if (alias || alias.error().system_code != EINVAL) return alias;

  HugeFiles files;
  const std::span<const std::byte> start = region.rest_of_run(0, 0);
  if (!files.hold(start)) return alias;
  const auto first = files.locate(start);
  VERBENA_TRY(first);
  return alias_of_huge_pages(region, files, *first);
}

}  // namespace verbena
