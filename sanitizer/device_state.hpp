#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "sanitizer/device_writes.hpp"
#include "sanitizer/ledger.hpp"
#include "sanitizer/program.hpp"

namespace verbena::sanitizer {

class WatchedTransport;

struct GoneKey {
  MemoryKey key{};
  RegionFacts region;
  KeyEnd how{};
  TimePoint when;
};

struct WatchedCq {
  std::function<CqState()> look;
  std::uint64_t demand = 0;  // the completions that its queues are known to be able to make
};

/// What the sanitizer knows of one device. Its QPs share this, since they share a worker.
struct DeviceState {
  static constexpr std::size_t most_gone_keys = 1024;

  const GoneKey* find_gone(MemoryKey key) const {
    const auto found = std::find_if(gone_keys.rbegin(), gone_keys.rend(),
                                    [&](const GoneKey& gone) { return gone.key == key; });
    return found == gone_keys.rend() ? nullptr : &*found;
  }
  CqState look_at(CqHandle cq) const {
    const auto found = cqs.find(cq);
    return found == cqs.end() ? CqState{} : found->second.look();
  }

  SanitizerSettings settings;
  Keys keys;
  std::shared_ptr<const DeviceTables> tables;
  Ledger ledger;
  DeviceWrites writes;
  std::deque<GoneKey> gone_keys;  // oldest first
  std::map<CqHandle, WatchedCq> cqs;
  std::map<PdHandle, Program> programs;
  std::unordered_map<QpNumber, WatchedTransport*> qps;
  /// Those with a request or a message under way.
  std::map<QpNumber, const WatchedTransport*> busy_qps;
};

}  // namespace verbena::sanitizer
