#pragma once
// The messages by which a device is paused, saved and restored.

#include <memory>

#include "base/fence.hpp"
#include "messages/interfaces.hpp"
#include "messages/types/archive.hpp"

namespace verbena {

class SavedMemory;

/// One save or restore under way. Only the actors of its device use it.
struct Transcript {
  std::shared_ptr<SavedMemory> memory;
  std::shared_ptr<Archive> archive;
};

namespace msg {

// ---- To the adapter ----

/// A pause is answered once nothing touches guest memory, and no interrupt comes.
struct SetPaused {
  bool paused = false;
};

/// Fills in `state`. The device is paused.
struct SaveDevice {
  std::shared_ptr<SavedBytes> state;
};

/// Leaves the device paused, or else as it was. The bytes must last until the answer.
struct RestoreDevice {
  std::span<const std::byte> state;
};

// ---- From the adapter to the device, which is paused and at rest ----

/// Saves or loads all that is not the adapter's. A failure stands in the archive.
struct PersistObjects {
  Transcript transcript;
  Fence fence;
};

// ---- From the device to its queues ----

struct SaveQueue {
  /// Write your state there, and then say so.
  struct Page {
    Archive archive;
    bool is_written = false;
  };
  std::shared_ptr<Page> page;
  Fence fence;
};

}  // namespace msg

using namespace msg;

}  // namespace verbena
