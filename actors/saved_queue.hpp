#pragma once

#include "messages/saved_state.hpp"

namespace verbena {

/// What each queue does with `SaveQueue`. If `write` throws, the page stays unwritten.
template <class Write>
void write_page(const SaveQueue& save, Write write) {
  write(save.page->archive);
  save.page->is_written = true;
}

}  // namespace verbena
