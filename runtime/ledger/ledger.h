// One process's totals by call stack, in memory that its agent reads and that outlives a SIGKILL.
// Callers hold one lock around every call: with atomics alone, the parts do not add up to the peak.
#pragma once

#include "runtime/ledger/blocks.h"
#include "runtime/ledger/ranges.h"

namespace memtrace::runtime {

class Ledger {
 public:
  // Takes over a created file. Thins the blocks whenever there are `block_limit` of them.
  Ledger(const LedgerFile& file, FreeFilter& filter, std::size_t block_limit, Random random);

  // Makes the ledger visible to the agent. If it fails, the ledger must not be used.
  [[nodiscard]] bool publish();

  [[nodiscard]] layout::Header& header() const { return file_.header(); }

  [[nodiscard]] std::optional<StackId> find_stack(std::uint64_t key) const { return calls_.find(key); }
  StackId add_stack(const RawStack& stack, MemoryKind kind, std::span<const LoadedModule> modules) {
    return calls_.add(file_, stack, kind, modules);
  }
  void forget_addresses() { calls_.forget_addresses(); }
  [[nodiscard]] const layout::Stack& stack(StackId id) const { return calls_[id]; }

  // Without the lock, so that the cache misses overlap the work that comes before the change.
  void prefetch_block(std::uintptr_t address) const { blocks_.prefetch(address); }
  void allocate_block(const Block& block);
  bool free_block(std::uintptr_t address, Block* freed = nullptr) { return blocks_.remove(address, freed); }
  // Undoes `free_block`, after a realloc that failed.
  void restore_block(const Block& block) { blocks_.add(block); }
  [[nodiscard]] std::size_t block_count() const { return blocks_.size(); }
  void thin_blocks(std::size_t target);

  void map_range(const Range& range);
  std::optional<StackId> unmap_range(std::uintptr_t start, std::uintptr_t end) { return ranges_.remove(start, end); }
  void restore_range(const Range& range) { ranges_.add(range); }

  // The mean interval at which threads are to sample, which thinning raises. Read without the lock.
  [[nodiscard]] std::uint64_t interval() const { return __atomic_load_n(&interval_, __ATOMIC_RELAXED); }
  void set_interval(std::uint64_t interval);

 private:
  void note_own_bytes();

  LedgerFile file_;
  CallTable calls_;
  Blocks blocks_;
  Ranges ranges_;
  Random random_;
  std::size_t block_limit_;
  std::uint64_t interval_ = 0;
};

}  // namespace memtrace::runtime
