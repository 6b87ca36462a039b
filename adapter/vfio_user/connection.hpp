#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "adapter/vfio_user/brake.hpp"
#include "adapter/vfio_user/channel.hpp"
#include "adapter/vfio_user/session.hpp"

namespace verbena::vfio_user {

/// One VMM's socket and session. A VMM can make its thread wait for ever: in the socket, or in a
/// call on a descriptor that it sent, even `close`. So that thread makes those calls with no lock
/// held, and others take the device from it without waiting for it.
class Connection {
 public:
  /// Called with true once the VMM has attached, and with false once all that it made is freed.
  using Observer = std::function<void(bool is_attached)>;

  /// `previous`, which may be null, is ended before this one uses the device.
  Connection(UniqueFd socket, verbena_device* device, Log log, Observer observer,
             std::shared_ptr<Connection> previous);

  /// The VMM's thread. Once it has returned, nothing is left that could block the destructor.
  void converse();

  bool is_open() const;
  /// After this the device and the observer are never called, but the VMM is still answered.
  void unplug();
  /// The same, but it hangs up, and the log is not used again either.
  void end();

  /// Stops the thread between two steps, until `release`. `await_rest` waits for that, and drops
  /// a VMM that keeps the thread in a call on a descriptor that is not yet known to be harmless.
  void hold() { brake_.apply(); }
  void await_rest();
  void release() { brake_.release(); }
  /// Of one at rest. Writes nothing if it has ended.
  void pack(Parcel& parcel);
  /// Before `converse`.
  Result<> unpack(Parcel& parcel);

 private:
  Result<> answer_all();
  /// Each is false at the end of the conversation.
  Result<bool> take_step();
  Result<bool> answer();
  bool send_reply();
  void report_attached();
  MemoryFiles release_device();
  void report_detached();

  const UniqueFd socket_;
  Tripwire tripwire_;
  std::atomic<bool> is_losing_device_ = false;
  Brake brake_;

  // The thread's own, unless it is at rest.
  Channel channel_;
  Message message_;                    // the last, whose descriptors are closed after its reply
  std::span<const std::byte> unsent_;  // of that reply
  UniqueFd unsent_file_;
  std::string inherited_reply_;

  std::mutex mutex_;  // for all below
  Log log_;
  Observer observer_;
  std::shared_ptr<Connection> previous_;
  Session session_;
  bool has_reported_attached_ = false;
  bool has_ended_ = false;
};

}  // namespace verbena::vfio_user
