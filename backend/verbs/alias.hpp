#pragma once

// A host NIC registers one range of addresses, while a guest's region is scattered over the VMM's.

#include "base/mapping.hpp"
#include "messages/types/region.hpp"

namespace verbena {

struct Alias {
  Mapping mapping;
  std::byte* first_page = nullptr;
};

/// Maps the region's pages once more, end to end. They must be in shared mappings, and each run
/// within one. The process must hold only one alias at a time. A failure names its remedy.
Result<Alias> make_alias(const Region& region);

}  // namespace verbena
