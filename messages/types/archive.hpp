#pragma once
// Saved state, in both directions. A class has one `persist(Archive&)`, which names its fields and
// checks them; the archive either writes them or fills them in. docs/saved-state.md has the format.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "base/time.hpp"
#include "messages/types/buffer.hpp"

namespace verbena {

class Archive;
using SavedBytes = std::vector<std::byte>;

/// What the owner of a region relies on.
struct RegionNeeds {
  Use use = Use::write;
  /// Of a ring, which must be there and mapped: no aligned piece of this size is split.
  std::uint32_t whole_pieces = 0;
  bool is_charged = true;
};

/// Names guest memory by guest addresses, since host addresses do not last.
class MemoryNames {
 public:
  virtual void persist(Archive& archive, RegionPtr& region, RegionNeeds needs) = 0;
  virtual void persist(Archive& archive, Buffer& buffer, Use use) = 0;
  /// Writable bytes that lie in one range of the VMM's.
  virtual void persist(Archive& archive, std::span<std::byte>& bytes, std::size_t size) = 0;

 protected:
  ~MemoryNames() = default;
};

/// What is read is not trusted. The first check that fails is kept, and all reads give 0 from then
/// on. So a `persist` need stop only before it uses a value, and its object is then thrown away.
class Archive {
 public:
  explicit Archive(MemoryNames& memory) : memory_(memory) {}
  Archive(MemoryNames& memory, std::span<const std::byte> saved)
      : memory_(memory), unread_(saved), loading_(true) {}

  bool loading() const { return loading_; }
  bool ok() const { return outcome_.has_value(); }
  const Result<>& outcome() const { return outcome_; }
  /// Each returns `ok()`.
  bool require(bool holds, std::string_view otherwise) { return holds ? ok() : refuse(otherwise); }
  template <class T>
  bool require(const Result<T>& checked) {
    return checked ? ok() : refuse(checked.error().message);
  }
  /// Says which object a failure is about.
  void blame(std::string_view kind, std::uint32_t number);

  template <class... Fields>
  void operator()(Fields&... fields) {
    (field(fields), ...);
  }
  template <class T>
  void at_most(T& value, std::type_identity_t<T> most, std::string_view name) {
    value = static_cast<T>(
        bounded(static_cast<std::uint64_t>(value), static_cast<std::uint64_t>(most), name));
  }
  /// The length of a list, of which each element takes at least a byte.
  std::size_t count(std::size_t size, std::size_t most, std::string_view name);
  /// Whether an optional part is there.
  bool flag(bool is_set) { return bounded(is_set ? 1 : 0, 1, "a flag") != 0; }
  /// As the wait that is left.
  void deadline(TimePoint& time, TimePoint now);

  /// For a vector, a deque or a `Fifo`.
  template <class List, class Each>
  void list(List& items, std::size_t most, std::string_view name, Each each) {
    const std::size_t size = count(items.size(), most, name);
    if (loading_) items.clear();
    for (std::size_t index = 0; index < size && ok(); ++index) {
      if (loading_) items.push_back(std::remove_reference_t<decltype(items[0])>{});
      each(items[index]);
    }
  }
  template <class List>
  void list(List& items, std::size_t most, std::string_view name) {
    list(items, most, name, [this](auto& item) { this->field(item); });
  }

  /// `each` gets a key that is known, and its value to persist.
  template <class Map, class Each>
  void map(Map& entries, std::size_t most, std::string_view name, Each each) {
    const std::size_t size = count(entries.size(), most, name);
    if (loading_) entries.clear();
    auto next = entries.begin();
    for (std::size_t index = 0; index < size && ok(); ++index) {
      auto key = loading_ ? typename Map::key_type{} : next->first;
      field(key);
      if (loading_) {
        require(!entries.contains(key), "a table has the same entry twice");
        next = entries.try_emplace(key).first;
      }
      each(key, (next++)->second);
    }
  }
  template <class Map>
  void map(Map& entries, std::size_t most, std::string_view name) {
    map(entries, most, name, [this](const auto& /*key*/, auto& value) { this->field(value); });
  }

  void region(RegionPtr& region, RegionNeeds needs) { memory_.persist(*this, region, needs); }
  void buffer(Buffer& buffer, Use use) { memory_.persist(*this, buffer, use); }
  void guest_bytes(std::span<std::byte>& bytes, std::size_t size) {
    memory_.persist(*this, bytes, size);
  }

  MemoryNames& memory() const { return memory_; }
  bool at_end() const { return unread_.empty(); }
  /// Adds what another has written, or its failure.
  void append(const Archive& part);
  SavedBytes take() { return std::move(written_); }

 private:
  bool refuse(std::string_view cause);
  std::uint64_t number(std::uint64_t value);
  std::uint64_t bounded(std::uint64_t value, std::uint64_t most, std::string_view name);

  template <class T>
  void field(T& value) {
    if constexpr (std::is_same_v<T, std::byte>) {
      at_most(value, std::byte{0xff}, "a byte");
    } else if constexpr (std::is_unsigned_v<T>) {
      at_most(value, std::numeric_limits<T>::max(), "a number");
    } else if constexpr (std::is_enum_v<T>) {
      at_most(value, T{std::numeric_limits<std::underlying_type_t<T>>::max()}, "a number");
      // The wider ones are handles, for which any number will do.
      if constexpr (sizeof(T) == 1) {
        if (!require(is_known(value), "a code is not known")) value = {};
      }
    } else if constexpr (requires { value.persist(*this); }) {
      value.persist(*this);
    } else {
      persist(*this, value);
    }
  }
  template <class T, std::size_t size>
  void field(std::array<T, size>& items) {
    for (T& item : items) field(item);
  }
  template <class T>
  void field(std::optional<T>& value) {
    if (!flag(value.has_value())) return value.reset();
    field(value ? *value : value.emplace(T{}));
  }
  void field(std::string& text);

  MemoryNames& memory_;
  SavedBytes written_;
  std::span<const std::byte> unread_;
  Result<> outcome_;
  bool loading_ = false;
};

}  // namespace verbena
