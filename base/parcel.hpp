#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"

namespace verbena {

/// What a process leaves to its successor: named values and descriptors, and lists of more
/// parcels. What is missing reads as empty, zero or -1, so a later release can add names.
struct Parcel {
  struct Descriptor {
    int number = -1;
    std::shared_ptr<UniqueFd> owner;  // of one that was received, until it is taken
  };

  void put(const std::string& name, std::string text) { values[name] = std::move(text); }
  void put(const std::string& name, std::uint64_t number) { put(name, std::to_string(number)); }
  void put_bytes(const std::string& name, std::span<const std::byte> bytes) {
    put(name, std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  /// `fd` stays its owner's, and must be open for as long as this parcel may be sent.
  void lend(const std::string& name, int fd) {
    if (fd >= 0) descriptors[name] = {fd, nullptr};
  }
  Parcel& add(const std::string& list) { return lists[list].emplace_back(); }

  std::string_view text(const std::string& name) const {
    const auto found = values.find(name);
    return found == values.end() ? std::string_view() : found->second;
  }
  std::uint64_t number(const std::string& name) const {
    const std::string_view digits = text(name);
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }
  std::span<const std::byte> bytes(const std::string& name) const {
    return std::as_bytes(std::span(text(name)));
  }
  int fd(const std::string& name) const {
    const auto found = descriptors.find(name);
    return found == descriptors.end() ? -1 : found->second.number;
  }
  /// From now on the descriptor is only lent to this parcel.
  UniqueFd take(const std::string& name) {
    const auto found = descriptors.find(name);
    if (found == descriptors.end() || !found->second.owner) return {};
    return std::move(*found->second.owner);
  }
  /// The one parcel of a list, which this adds if need be.
  Parcel& part(const std::string& list) { return lists[list].empty() ? add(list) : lists[list][0]; }

  std::map<std::string, std::string> values;
  std::map<std::string, Descriptor> descriptors;
  std::map<std::string, std::vector<Parcel>> lists;
};

/// What a device holds of the host. Whoever opens such a thing first looks for it in `parcel`,
/// where a predecessor may have left it, and else notes there what it has opened.
struct Holdings {
  Parcel parcel;
  /// What tidies up when it ends, and so must outlive a failure while a predecessor still uses it.
  std::vector<std::shared_ptr<const void>> owners;
};

}  // namespace verbena
