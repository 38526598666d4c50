// The recorded mappings. Unlike blocks, they can be released in part.
#pragma once

#include <optional>

#include "runtime/ledger/ages.h"
#include "runtime/ledger/large_blocks.h"
#include "runtime/ledger/sorted_ranges.h"

namespace memtrace::runtime {

struct Range {
  std::uintptr_t start;
  std::uintptr_t end;
  StackId stack;
  layout::Tick born = 0;
};

static_assert(sizeof(Range) == sizeof(layout::MappingSlot));

class Ranges {
 public:
  Ranges(const CallTable& calls, LargeBlocks& large, Ages& ages, layout::Header& header)
      : calls_(calls), large_(large), ages_(ages), header_(header) {}

  // Replaces whatever it overlaps.
  void add(Range range);

  // Returns the stack of a range that it overlapped, if any.
  std::optional<StackId> remove(std::uintptr_t start, std::uintptr_t end);

  template <typename Visit>
  void for_each(Visit visit) const {
    items_.for_each(visit);
  }

  [[nodiscard]] bool has(std::uintptr_t address) const { return items_.find(address) != nullptr; }

  [[nodiscard]] const void* table_head() const { return &items_; }

  void close() { items_.clear(); }
  [[nodiscard]] std::size_t bytes() const { return items_.bytes(); }

 private:
  void insert(const Range& range);
  void account(const Range& range, int sign);

  SortedRanges<Range> items_;
  const CallTable& calls_;
  LargeBlocks& large_;
  Ages& ages_;

  layout::Header& header_;
};

}  // namespace memtrace::runtime
