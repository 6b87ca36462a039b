#pragma once
// How an idle device leaves the watch over its polled doorbells to its worker's agent.

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/time.hpp"

namespace verbena {

class ActorContext;

/// The words of a device's doorbell pages, which are 0 until a guest rings. Its adapter owns this.
struct QuietDoorbells {
  static constexpr Duration period{1 << 22};

  ActorContext& adapter;  // gets a `Resume` once a word is not 0
  std::vector<const std::uint32_t*> words;
};

namespace msg {

/// To the agent of the adapter's own worker, which forgets them once they have rung or gone.
struct WatchQuietDoorbells {
  std::weak_ptr<const QuietDoorbells> doorbells;
};

}  // namespace msg

using namespace msg;

}  // namespace verbena
