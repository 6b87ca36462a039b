// A CQ's messages. `Arm` is in doorbells.hpp.
#pragma once

#include "messages/common.hpp"
#include "messages/types/work.hpp"

namespace verbena::msg {

/// Write these CQEs, in order.
struct Completions : CompletionBatch {};

/// Fail, on purpose.
struct FailCq {
  Fence fence;
};

}  // namespace verbena::msg
