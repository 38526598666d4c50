// Recorded blocks or handles that are still live, and the filter that mirrors them.
#pragma once

#include "runtime/ledger/accounts.h"
#include "runtime/ledger/ages.h"
#include "runtime/ledger/call_table.h"
#include "runtime/ledger/chance.h"
#include "runtime/ledger/free_filter.h"
#include "runtime/ledger/ranges.h"

namespace memtrace::runtime {

struct Block {
  static constexpr int kSizeBits = 64 - layout::HotBlock::kStackBits;

  std::uint64_t key;  // its address
  std::uint64_t size : kSizeBits;
  StackId stack : layout::HotBlock::kStackBits;
  float weight;  // kept, so that its free subtracts exactly what it added
  layout::Tick born;

  Block() = default;
  Block(std::uint64_t address, std::uint64_t bytes, float its_weight, StackId its_stack)
      : key(address),
        size(bytes & ((std::uint64_t{1} << kSizeBits) - 1)),
        stack(its_stack),
        weight(its_weight),
        born(0) {}

  [[nodiscard]] Share share() const { return {size, weight}; }
};

// A scan from outside reads the table.
static_assert(sizeof(Block) == sizeof(layout::HeapSlot) &&
              offsetof(Block, weight) == offsetof(layout::HeapSlot, weight));

class Blocks {
 public:
  Blocks(MemoryKind kind, FreeFilter& filter, const CallTable& calls, LargeBlocks& large, Ages& ages,
         layout::Header& header);

  void prefetch(std::uintptr_t address) const {
    table_.prefetch(address);
    filter_.prefetch(address);
  }
  void add(const Block& block);
  bool remove(std::uintptr_t address, Block* removed);
  void move(std::uintptr_t from, std::uintptr_t to);
  void remove_within(std::uintptr_t start, std::uintptr_t end);
  void close();
  // Makes the filter mirror the table. A forked child inherits it full.
  void refill_filter();

  template <typename Visit>
  void for_each(Visit visit) const {
    table_.for_each(visit);
  }

  // The block that holds the address. A small one is found only if it begins within `reach` bytes before it.
  [[nodiscard]] std::optional<Range> holding(std::uintptr_t address, std::uint64_t reach) const;

  // Drops and reweights blocks, as if they had been sampled at a wider interval, until about `target` remain.
  // Returns that interval, which is at least `interval`.
  std::uint64_t thin(std::size_t target, std::uint64_t interval, Random& random);

  // For what no interval thins: large blocks, and handles. Until at most `target` remain, each must stand for more
  // bytes, and so must those that come later. The largest stay as they are.
  void raise_floor(std::size_t target, Random& random);
  // Whether a new block passes the floor. If so, it has its new weight.
  bool admits(Block& block, Random& random);

  [[nodiscard]] bool has(std::uintptr_t address) const { return table_.find(address) != nullptr; }
  [[nodiscard]] std::size_t size() const { return table_.size(); }
  [[nodiscard]] const void* table_head() const { return &table_; }
  // Few blocks touch little of the filter.
  [[nodiscard]] std::size_t bytes() const {
    return table_.bytes() + large_ranges_.bytes() + std::min(sizeof(FreeFilter), table_.bytes());
  }

 private:
  [[nodiscard]] std::uint64_t interval_that_keeps(std::size_t target, std::uint64_t interval) const;
  template <typename NewWeight>
  void reweigh(NewWeight new_weight, Random& random);
  void account(const Block& block, int sign);
  void release(const Block& block);
  void forget(const Block& block);

  MemoryKind kind_;
  FlatTable<Block> table_;
  SortedRanges<Range> large_ranges_;
  std::uint64_t floor_ = 0;
  std::size_t floor_ends_at_ = 0;  // once the set is this small
  FreeFilter& filter_;
  const CallTable& calls_;
  LargeBlocks& large_;
  Ages& ages_;

  layout::Header& header_;
};

}  // namespace memtrace::runtime
