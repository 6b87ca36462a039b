#pragma once

#include <cstddef>
#include <span>

namespace verbena {

/// Copies like memmove, since a guest may name overlapping ranges of its own memory. `next` is
/// where the following piece will be read: fetching it meanwhile hides a jump between pages that
/// the CPU cannot foresee.
void bulk_copy(std::span<std::byte> to, const std::byte* from, const std::byte* next);

}  // namespace verbena
