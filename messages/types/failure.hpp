#pragma once
// A failed work request in detail, for the log and the inspector. It is built only on failure.

#include <cstdint>
#include <optional>
#include <string>

#include "messages/types/fault.hpp"
#include "messages/types/gid.hpp"

namespace verbena {

/// A key lets whoever can reach the QP into the guest's memory, so not every reader may see it.
enum class Keys : std::uint8_t { hidden, shown };

struct RegionFacts {
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  PdHandle pd{};
  AccessFlags access;
};

/// Why a key did not give access.
struct KeyRefusal {
  Fault check = Fault::none;
  KeyUse use;
  bool is_gone = false;               // the key had a region once
  std::optional<RegionFacts> region;  // that it has now
};

/// Why a responder holds a request to be invalid.
enum class Objection : std::uint8_t {
  none,
  qp_access,
  too_long,
  no_read_depth,
  too_many_reads,
  misaligned,
  packet_size,
  packet_order,
  bad_xrc_srq,
};

struct RequestFacts {
  std::string opcode;
  std::uint64_t length = 0;
  std::optional<std::uint64_t> wr_id;
  std::optional<std::uint16_t> position;  // in its queue, on a card that never sees the wr_id
  std::optional<std::uint64_t> local_address;
  std::optional<MemoryKey> lkey;
  std::optional<std::uint64_t> remote_address;
  std::optional<MemoryKey> rkey;
};

/// The completion with which the host's NIC failed a request.
struct NicVerdict {
  std::uint32_t status = 0;  // of libibverbs, which has more than Verbena
  std::uint32_t vendor_error = 0;
};

struct Failure {
  Fault fault = Fault::none;
  std::optional<RequestFacts> request;  // of this QP, which completed with the fault
  std::optional<RequestFacts> refused;  // the peer's
  std::optional<KeyRefusal> key;
  Objection objection = Objection::none;
  std::string peer;  // "QP 2 at 10.0.0.1", or empty
  std::uint64_t unix_us = 0;
  std::optional<NicVerdict> nic;
};

/// "remote write, remote read", or "local read only".
std::string to_string(AccessFlags access);
/// "write (wr_id 0x7) of 16 bytes at 0x1000 (lkey 0x101), remote 0x2000 (rkey 0x201)".
std::string describe(const RequestFacts& request, Keys keys);
/// The requests that it is about, or empty if there is none.
std::string subject_of(const Failure& failure, Keys keys);
/// The check that failed, with its numbers.
std::string cause_of(const Failure& failure, Keys keys);
/// Both, as one line.
std::string describe(const Failure& failure, Keys keys);

}  // namespace verbena
