// The recorded heap blocks that are still live, and the filter that mirrors them.
#pragma once

#include "runtime/ledger/accounts.h"
#include "runtime/ledger/call_table.h"
#include "runtime/ledger/chance.h"
#include "runtime/ledger/free_filter.h"

namespace memtrace::runtime {

struct Block {
  std::uint64_t key;  // its address
  std::uint64_t size;
  float weight;  // kept, so that its free subtracts exactly what it added
  StackId stack;

  [[nodiscard]] Share share() const { return {size, weight}; }
};

class Blocks {
 public:
  // Empties the filter, which a forked child inherits full.
  Blocks(FreeFilter& filter, const CallTable& calls, layout::Header& header);

  void prefetch(std::uintptr_t address) const {
    table_.prefetch(address);
    filter_.prefetch(address);
  }
  void add(const Block& block);
  bool remove(std::uintptr_t address, Block* removed);

  // Drops and reweights blocks, as if they had been sampled at a wider interval, until about `target` remain.
  // Returns that interval, which is at least `interval`.
  std::uint64_t thin(std::size_t target, std::uint64_t interval, Random& random);

  [[nodiscard]] std::size_t size() const { return table_.size(); }
  [[nodiscard]] std::size_t bytes() const { return table_.bytes() + sizeof(FreeFilter); }

 private:
  [[nodiscard]] std::uint64_t interval_that_keeps(std::size_t target, std::uint64_t interval) const;
  void refill_filter();

  FlatTable<Block> table_;
  FreeFilter& filter_;
  const CallTable& calls_;
  layout::Header& header_;
};

}  // namespace memtrace::runtime
