#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "backend/roce/wire/layout.hpp"
#include "messages/types/reports.hpp"

namespace verbena::roce {

/// Reads a device's frames a batch at a time, and parses them.
class Inbox {
 public:
  Inbox(int socket, Traffic& traffic);

  /// False while a QP still holds the last batch.
  bool is_free() const { return storage_.use_count() == 1; }
  /// Replaces the last batch. Returns whether the socket may have more.
  bool receive(const DeviceView& view);
  std::span<const ReceivedPacket> packets() const;
  /// Keeps `packets()` and their payloads.
  std::shared_ptr<const void> storage() const { return storage_; }

  /// Counts what the kernel dropped for want of room in the socket.
  void count_overflow() const;

 private:
  struct Storage;

  int socket_;
  Traffic& traffic_;
  std::shared_ptr<Storage> storage_;
  unsigned batch_frames_;
};

}  // namespace verbena::roce
