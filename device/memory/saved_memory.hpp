#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "device/memory/region_builder.hpp"
#include "device/tables.hpp"
#include "messages/types/archive.hpp"

namespace verbena {

/// Guest memory in saved state. Regions stand once, in a table, since a key and the requests that
/// use it must share its lease. The table is written last, and read first.
///
/// The memory map must not change while this lives.
class SavedMemory final : public MemoryNames {
 public:
  explicit SavedMemory(const DeviceTables& tables);

  void persist(Archive& archive, RegionPtr& region, RegionNeeds needs) override;
  void persist(Archive& archive, Buffer& buffer, Use use) override;
  void persist(Archive& archive, std::span<std::byte>& bytes, std::size_t size) override;

  /// Writes or reads a slice of the table. True once it is whole, or has failed.
  bool persist_table(Archive& archive);

  /// The regions that loaded requests hold, which no key need own.
  std::vector<std::weak_ptr<const Region>> lent() const;

 private:
  struct Entry {
    RegionPtr region;
    RegionPtr charged;        // the same, once an owner has paid for it
    std::uint64_t edges = 0;  // all the places where its runs begin, by `|`
    std::uint8_t owners = 0;
    bool writable = true;
    bool is_ring = false;
    bool is_lent = false;
  };
  /// Sorted by host address. None lies inside another.
  using Windows = std::vector<const GuestMemory::Window*>;

  /// Null for number 0, and after a failure.
  Entry* persist_number(Archive& archive, const RegionPtr& region);
  void save_segment(Archive& archive, Segment segment);
  void load_segment(Archive& archive, Buffer& buffer, Use use);
  /// The guest address of the first byte, and how many of the bytes follow it there.
  std::pair<GuestAddress, std::uint64_t> locate(Archive& archive, std::span<const std::byte> host);

  // Each takes one step in the table, and says how much work that was.
  std::size_t save_step(Archive& archive);
  std::size_t load_step(Archive& archive);
  void add_loaded(Archive& archive, RegionPtr region, bool writable);

  const DeviceTables& tables_;
  std::array<Windows, 2> windows_;  // the writable ones, and the rest
  std::unordered_set<const Region*> whole_windows_;
  std::unordered_map<const Region*, std::uint32_t> numbers_;
  std::vector<Entry> entries_;

  // How far the table has come.
  std::optional<std::size_t> regions_left_;
  std::optional<std::size_t> next_run_;  // of the region that is being written
  std::optional<RegionBuilder> building_;
  std::uint64_t footprint_ = 0;
};

}  // namespace verbena
