// The recorded mappings. Unlike blocks, they can be released in part.
#pragma once

#include <optional>

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime {

struct Range {
  std::uintptr_t start;
  std::uintptr_t end;
  StackId stack;
};

class Ranges {
 public:
  Ranges(const CallTable& calls, layout::Header& header) : calls_(calls), header_(header) {}

  // Replaces whatever it overlaps.
  void add(const Range& range);

  // Returns the stack of a range that it overlapped, if any.
  std::optional<StackId> remove(std::uintptr_t start, std::uintptr_t end);

  [[nodiscard]] std::size_t bytes() const { return items_.bytes(); }

 private:
  [[nodiscard]] std::size_t first_starting_below(std::uintptr_t address) const;
  void insert(const Range& range);
  void account(const Range& range, int sign);

  PageArray<Range> items_;  // highest first: the kernel hands out falling addresses, so most inserts append
  std::size_t size_ = 0;
  const CallTable& calls_;
  layout::Header& header_;
};

}  // namespace memtrace::runtime
