// The recorded mappings. Unlike blocks, they can be released in part.
#pragma once

#include <optional>

#include "runtime/ledger/large_blocks.h"

namespace memtrace::runtime {

struct Range {
  std::uintptr_t start;
  std::uintptr_t end;
  StackId stack;
};

class Ranges {
 public:
  Ranges(const CallTable& calls, LargeBlocks& large, layout::Header& header)
      : calls_(calls), large_(large), header_(header) {}

  // Replaces whatever it overlaps.
  void add(const Range& range);

  // Returns the stack of a range that it overlapped, if any.
  std::optional<StackId> remove(std::uintptr_t start, std::uintptr_t end);

  void close() {
    PageArray<Range>().swap(items_);
    size_ = gap_ = 0;
  }

  [[nodiscard]] std::size_t bytes() const { return items_.bytes(); }

 private:
  [[nodiscard]] std::size_t first_starting_below(std::uintptr_t address) const;
  void insert(const Range& range);
  void account(const Range& range, int sign);

  [[nodiscard]] const Range& at(std::size_t index) const {
    return items_[index < gap_ ? index : index + items_.size() - size_];
  }
  void move_gap(std::size_t index);

  // Highest first. The unused room lies where the last change was, since the next is as a rule beside it.
  PageArray<Range> items_;
  std::size_t size_ = 0;
  std::size_t gap_ = 0;
  const CallTable& calls_;
  LargeBlocks& large_;
  layout::Header& header_;
};

}  // namespace memtrace::runtime
