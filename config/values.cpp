#include "config/values.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <array>
#include <bit>
#include <cctype>
#include <charconv>

namespace verbena::values {
namespace {

constexpr std::string_view size_letters = "KMGT";

std::optional<std::uint64_t> digits(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value, base);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

/// The parts of `text` that are not empty.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string in_capitals(std::string_view text) {
  std::string capitals(trimmed(text));
  for (char& letter : capitals) letter = std::toupper(static_cast<unsigned char>(letter));
  return capitals;
}

std::optional<std::uint64_t> Number::parse(std::string_view text) const {
  text = trimmed(text);
  const auto value = text.starts_with("0x") ? digits(text.substr(2), 16) : digits(text, 10);
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

std::string Number::allowed() const { return fmt::format("a number from {} to {}", least, most); }

std::optional<std::uint64_t> PowerOfTwo::parse(std::string_view text) const {
  const auto value = Number::parse(text);
  return value && std::has_single_bit(*value) ? value : std::nullopt;
}

std::string PowerOfTwo::allowed() const {
  return fmt::format("a power of two from {} to {}", least, most);
}

std::optional<std::uint64_t> Size::parse(std::string_view text) const {
  if (const auto plain = Number{least, most}.parse(text)) return plain;
  text = trimmed(text);
  const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = digits(text.substr(0, end), 10);
  const std::string suffix = in_capitals(text.substr(end));
  if (!count || suffix.empty()) return std::nullopt;

  std::size_t shift = 0;
  if (suffix != "B") {
    const std::size_t letter = size_letters.find(suffix[0]);
    const std::string rest = suffix.substr(1);
    if (letter == std::string_view::npos) return std::nullopt;
    if (!rest.empty() && rest != "B" && rest != "IB") return std::nullopt;
    shift = 10 * (letter + 1);
  }
  if (*count > most >> shift || *count << shift < least) return std::nullopt;
  return *count << shift;
}

std::string Size::print(std::uint64_t value) {
  if (value == 0 || value % 1024 != 0) return std::to_string(value);
  const std::size_t steps =
      std::min<std::size_t>(std::countr_zero(value) / 10, size_letters.size());
  return fmt::format("{}{}iB", value >> (10 * steps), size_letters[steps - 1]);
}

std::string Size::allowed() const {
  return fmt::format("a whole size from {} to {}", print(least), print(most));
}

std::optional<std::chrono::microseconds> Microseconds::parse(std::string_view text) const {
  const auto count = Number::parse(text);
  if (!count) return std::nullopt;
  return std::chrono::microseconds(*count);
}

std::optional<bool> Switch::parse(std::string_view text) {
  const std::string word = in_capitals(text);
  if (word == "TRUE" || word == "ON" || word == "YES" || word == "1") return true;
  if (word == "FALSE" || word == "OFF" || word == "NO" || word == "0") return false;
  return std::nullopt;
}

std::optional<std::string> Text::parse(std::string_view text) const {
  const auto is_control = [](unsigned char letter) { return letter < 0x20 || letter == 0x7f; };
  if (text.size() < shortest || text.size() > longest) return std::nullopt;
  if (std::any_of(text.begin(), text.end(), is_control)) return std::nullopt;
  return std::string(text);
}

std::string Text::allowed() const {
  return fmt::format("text of {} to {} bytes with no control characters", shortest, longest);
}

std::optional<std::string> SocketOrOff::parse(std::string_view text) const {
  const bool is_off = text != "0" && Switch::parse(text) == false;  // a number can name a file
  return Text::parse(is_off ? off : text);
}

std::optional<std::uint32_t> FileMode::parse(std::string_view text) {
  text = trimmed(text);
  const auto mode = digits(text.substr(text.starts_with("0o") ? 2 : 0), 8);
  if (!mode || *mode > 0777) return std::nullopt;
  return static_cast<std::uint32_t>(*mode);
}

std::string FileMode::print(std::uint32_t value) { return fmt::format("{:04o}", value); }

std::optional<std::uint64_t> Guid::parse(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with("0x")) return Number{1, UINT64_MAX}.parse(text);
  // Bare digits are refused: they could be decimal or hexadecimal.
  const auto groups = split(text, ":");
  if (groups.size() != 4 && groups.size() != 8) return std::nullopt;
  const auto is_whole = [&](std::string_view group) { return group.size() * groups.size() == 16; };
  if (!std::all_of(groups.begin(), groups.end(), is_whole)) return std::nullopt;
  return Number{1, UINT64_MAX}.parse(fmt::format("0x{}", fmt::join(groups, "")));
}

std::string Guid::print(std::uint64_t value) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", value >> 48, value >> 32 & 0xffff,
                     value >> 16 & 0xffff, value & 0xffff);
}

std::optional<MacAddress> UnicastMac::parse(std::string_view text) {
  const auto groups = split(trimmed(text), ":-");
  MacAddress mac{};
  if (groups.size() != mac.size()) return std::nullopt;
  for (std::size_t i = 0; i < mac.size(); ++i) {
    const auto value = digits(groups[i], 16);
    if (!value || groups[i].size() > 2) return std::nullopt;
    mac[i] = static_cast<std::uint8_t>(*value);
  }
  if ((mac[0] & 1) != 0 || mac == MacAddress{}) return std::nullopt;
  return mac;
}

std::string UnicastMac::print(const MacAddress& mac) {
  return fmt::format("{:02x}", fmt::join(mac, ":"));
}

std::optional<double> Share::parse(std::string_view text) {
  text = trimmed(text);
  const bool in_percent = text.ends_with('%');
  if (in_percent) text = trimmed(text.substr(0, text.size() - 1));
  double share = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), share);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  if (in_percent) share /= 100;
  return share >= 0 && share <= 1 ? std::optional(share) : std::nullopt;
}

std::string Share::print(double share) { return fmt::format("{}", share); }

std::optional<std::vector<std::uint32_t>> CpuList::parse(std::string_view text) {
  constexpr Number cpu{0, CPU_SETSIZE - 1};
  std::vector<std::uint32_t> cpus;
  for (const std::string_view range : split(text, ", ")) {
    const std::size_t dash = range.find('-');
    const auto first = cpu.parse(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : cpu.parse(range.substr(dash + 1));
    if (!first || !last || *first > *last || cpus.size() >= CPU_SETSIZE) return std::nullopt;
    for (auto number = *first; number <= *last; ++number) cpus.push_back(number);
  }
  return cpus;
}

std::string CpuList::print(const std::vector<std::uint32_t>& cpus) {
  return fmt::format("{}", fmt::join(cpus, ","));
}

std::optional<std::vector<GidPrefix>> NetworkList::parse(std::string_view text) {
  std::vector<GidPrefix> networks;
  for (const std::string_view part : split(text, ", ")) {
    const auto network = GidPrefix::parse(part);
    if (!network) return std::nullopt;
    networks.push_back(*network);
  }
  if (networks.empty()) return std::nullopt;  // it would read as "none", and mean "any"
  return networks;
}

std::string NetworkList::print(const std::vector<GidPrefix>& networks) {
  std::string text;
  for (const GidPrefix& network : networks) text += (text.empty() ? "" : ",") + to_string(network);
  return text;
}

std::optional<BugSet> BugList::parse(std::string_view text) {
  BugSet bugs;
  for (const std::string_view name : split(text, ", ")) {
    const auto* found = std::ranges::find(bug_names, name);
    if (found == bug_names.end()) return std::nullopt;
    bugs.set(found - bug_names.begin());
  }
  return bugs;
}

std::string BugList::print(const BugSet& bugs) {
  std::string text;
  for (std::size_t bug = 0; bug < bugs.size(); ++bug) {
    if (bugs[bug]) text.append(text.empty() ? "" : ",").append(bug_names.at(bug));
  }
  return text;
}

std::string BugList::allowed() { return fmt::format("a list from {}", fmt::join(bug_names, ", ")); }

}  // namespace verbena::values
