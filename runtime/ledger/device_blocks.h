// The blocks that device drivers have handed out, by address or by handle, and what each device holds of them.
// A freed block is remembered for a while, so that a copy into it can be told from one into unknown memory.
#pragma once

#include "runtime/ledger/ages.h"
#include "runtime/ledger/call_table.h"
#include "runtime/ledger/sorted_ranges.h"

namespace memtrace::runtime {

// An address, or a handle: the two may have the same value.
struct BlockName {
  std::uintptr_t value = 0;
  bool is_handle = false;
};

enum class Tenure : std::uint8_t {
  owned,
  registered,  // it pins part of other memory, which goes on beyond it
  view,        // a part of another block, with bounds of its own
  mapping,     // of the handle that is its `owner`, which it keeps alive
};

constexpr std::int16_t kNoDevice = -1;

struct DeviceBlock {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::uint64_t size = 0;
  std::uintptr_t owner = 0;  // the context whose end frees it, if any
  StackId stack{};
  std::int32_t share = -1;
  std::uint32_t references = 1;  // 0 once it is freed
  std::int16_t device = kNoDevice;
  Tenure tenure = Tenure::owned;
  std::uint8_t element_bytes = 0;  // of an array
  layout::Tick born = 0;

  [[nodiscard]] bool is_counted() const { return tenure == Tenure::owned || tenure == Tenure::registered; }
};

// Gives each key one record of a section.
template <typename Record>
class SumTable {
 public:
  // The record's index, or -1 if there is no room.
  std::int32_t index_of(LedgerFile& file, StackId stack, std::uint32_t part, const Record& fresh) {
    const std::uint64_t key = (static_cast<std::uint64_t>(stack) << 16 | part) + 1;
    Entry* entry = index_.place_for(key);
    if (entry == nullptr) return -1;
    if (entry->key == 0) index_.fill(*entry, {key, records_.append(file, fresh)});
    return entry->index;
  }
  Record& operator[](std::int32_t index) const { return records_[index]; }
  void close() {
    index_.clear();
    records_.close();
  }

 private:
  struct Entry {
    std::uint64_t key;
    std::int32_t index;
  };
  FlatTable<Entry> index_;
  SectionWriter<Record> records_;
};

class DeviceBlocks {
 public:
  DeviceBlocks(LedgerFile& file, const CallTable& calls, Ages& ages) : file_(file), calls_(calls), ages_(ages) {}

  // Null if there is no room.
  layout::DevicePages* pages();

  // Replaces whatever it overlaps.
  void add(BlockName name, DeviceBlock block);
  // Its memory goes with the last reference.
  void release(BlockName name);
  void retain(std::uintptr_t handle);
  // Other memory, which is not followed, lies there now.
  void forget(BlockName name, std::uint64_t size);
  void release_all_of(std::uintptr_t owner);

  [[nodiscard]] DeviceBlock* find(BlockName name) const { return tables_[name.is_handle ? 1 : 0].find(name.value); }

  // Those that count as live.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& table : tables_) {
      table.for_each([&](const DeviceBlock& block) {
        if (block.references != 0 && block.is_counted()) visit(block);
      });
    }
  }

  [[nodiscard]] std::size_t bytes() const { return tables_[0].bytes() + tables_[1].bytes(); }
  void close();

 private:
  SortedRanges<DeviceBlock>& table_of(BlockName name) { return tables_[name.is_handle ? 1 : 0]; }
  void account(const DeviceBlock& block, int sign);
  void drop(const DeviceBlock& block);

  LedgerFile& file_;
  const CallTable& calls_;
  Ages& ages_;

  layout::DevicePages* pages_ = nullptr;
  std::array<SortedRanges<DeviceBlock>, 2> tables_;
  SumTable<layout::DeviceShare> shares_;
  std::size_t freed_ = 0;
};

}  // namespace memtrace::runtime
