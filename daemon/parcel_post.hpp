#pragma once

// Parcels on a Unix stream socket. The contents go in a memfd, so that a sender never waits, and
// so that a parcel of any size can lie in a socket while no process reads it.

#include <chrono>

#include "base/parcel.hpp"
#include "base/result.hpp"

namespace verbena {

/// One with few descriptors arrives whole or not at all.
Result<> send_parcel(int socket, const Parcel& parcel);

/// Its code is ETIMEDOUT if nothing came in time, EPIPE at the end of the stream, and EPROTO for
/// bytes that are no parcel.
Result<Parcel> receive_parcel(int socket, std::chrono::nanoseconds patience);

/// Whether `fd` became readable in time.
bool await_readable(int fd, std::chrono::nanoseconds patience);

}  // namespace verbena
