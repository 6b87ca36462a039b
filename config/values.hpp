#pragma once

// The kinds of value that a setting can have. Each has `parse`, a `print` that `parse` reads
// back, and `allowed`, which completes the sentence "It must be …".

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "messages/types/finding.hpp"
#include "messages/types/gid.hpp"

namespace verbena::values {

std::string_view trimmed(std::string_view text);
/// Without the blanks around it, and in capitals.
std::string in_capitals(std::string_view text);

/// Decimal, or hexadecimal after 0x.
struct Number {
  std::uint64_t least, most;
  std::optional<std::uint64_t> parse(std::string_view text) const;
  static std::string print(std::uint64_t value) { return std::to_string(value); }
  std::string allowed() const;
};

struct PowerOfTwo : Number {
  std::optional<std::uint64_t> parse(std::string_view text) const;
  std::string allowed() const;
};

/// Bytes, with an optional suffix. K, KB and KiB all mean 1024, as they do to QEMU.
struct Size {
  std::uint64_t least, most;
  std::optional<std::uint64_t> parse(std::string_view text) const;
  static std::string print(std::uint64_t value);
  std::string allowed() const;
};

struct Microseconds : Number {
  std::optional<std::chrono::microseconds> parse(std::string_view text) const;
  static std::string print(std::chrono::microseconds value) { return Number::print(value.count()); }
};

struct Switch {
  static std::optional<bool> parse(std::string_view text);
  static std::string print(bool value) { return value ? "true" : "false"; }
  static std::string allowed() { return "true or false"; }
};

struct Text {
  std::size_t shortest, longest;
  std::optional<std::string> parse(std::string_view text) const;
  static std::string print(const std::string& value) { return value; }
  std::string allowed() const;
};

/// What fits in a sockaddr_un.
inline constexpr Text socket_path{0, 107};

/// A socket's path, or "off" for any word that turns a switch off.
struct SocketOrOff : Text {
  static constexpr std::string_view off = "off";
  std::optional<std::string> parse(std::string_view text) const;
};

/// Permission bits, in octal.
struct FileMode {
  static std::optional<std::uint32_t> parse(std::string_view text);
  static std::string print(std::uint32_t value);
  static std::string allowed() { return "an octal mode in quotes, such as \"0660\""; }
};

struct Guid {
  static std::optional<std::uint64_t> parse(std::string_view text);
  static std::string print(std::uint64_t value);
  static std::string allowed() { return "a GUID other than zero, such as 0002:c903:0000:0001"; }
};

struct UnicastMac {
  static std::optional<MacAddress> parse(std::string_view text);
  static std::string print(const MacAddress& mac);
  static std::string allowed() { return "a unicast MAC address, such as 52:54:00:12:34:56"; }
};

/// A part of the whole, as a fraction or in percent.
struct Share {
  static std::optional<double> parse(std::string_view text);
  static std::string print(double share);
  static std::string allowed() { return "a share from 0 to 1, such as 0.01 or \"1%\""; }
};

struct CpuList {
  static std::optional<std::vector<std::uint32_t>> parse(std::string_view text);
  static std::string print(const std::vector<std::uint32_t>& cpus);
  static std::string allowed() { return "a list of CPUs below 1024, such as 2,4-7"; }
};

struct NetworkList {
  static std::optional<std::vector<GidPrefix>> parse(std::string_view text);
  static std::string print(const std::vector<GidPrefix>& networks);
  static std::string allowed() { return "a list of networks, such as 10.0.0.0/24,fe80::/64"; }
};

struct BugList {
  static std::optional<BugSet> parse(std::string_view text);
  static std::string print(const BugSet& bugs);
  static std::string allowed();
};

/// One of some words, in any letter case. A value with two words is printed as the first.
template <class Enum>
struct Choice {
  std::vector<std::pair<std::string_view, Enum>> words;

  std::optional<Enum> parse(std::string_view text) const {
    const std::string wanted = in_capitals(text);
    for (const auto& [word, value] : words) {
      if (in_capitals(word) == wanted) return value;
    }
    return std::nullopt;
  }
  std::string print(Enum wanted) const {
    for (const auto& [word, value] : words) {
      if (value == wanted) return std::string(word);
    }
    return {};
  }
  std::string allowed() const {
    std::string text = "one of";
    for (const auto& entry : words) {
      text.append(&entry == words.data() ? " " : ", ").append(entry.first);
    }
    return text;
  }
};

}  // namespace verbena::values
