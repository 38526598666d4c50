#include "runtime/ledger/ranges.h"

#include <algorithm>

#include "runtime/ledger/accounts.h"

namespace memtrace::runtime {

std::size_t Ranges::first_starting_below(std::uintptr_t address) const {
  const auto not_below = [address](const Range& range) { return range.start >= address; };
  return std::partition_point(items_.begin(), items_.begin() + size_, not_below) - items_.begin();
}

void Ranges::account(const Range& range, int sign) {
  Accounts(header_).change(calls_[range.stack], sign * static_cast<std::int64_t>(range.end - range.start), 0, sign);
  const std::uint64_t size = range.end - range.start;
  sign > 0 ? large_.add(range.start, size, range.stack) : large_.remove(range.start, size);
}

void Ranges::insert(const Range& range) {
  if (size_ == items_.size()) {
    PageArray<Range> larger(size_ * 2 + 128);
    if (larger.size() == 0) {
      header_.count(layout::Loss::no_room_for_block);
      return;
    }
    std::copy_n(items_.begin(), size_, larger.begin());
    items_.swap(larger);
  }
  Range* place = items_.begin() + first_starting_below(range.start);
  std::copy_backward(place, items_.begin() + size_, items_.begin() + size_ + 1);
  *place = range;
  ++size_;
  account(range, 1);
}

void Ranges::add(const Range& range) {
  remove(range.start, range.end);
  insert(range);
  Accounts(header_).note_peak(calls_[range.stack].kind);
}

std::optional<StackId> Ranges::remove(std::uintptr_t start, std::uintptr_t end) {
  const std::size_t first = first_starting_below(end);
  std::size_t last = first;
  for (; last < size_ && items_[last].end > start; ++last) account(items_[last], -1);
  if (first == last) return std::nullopt;

  const Range highest = items_[first];
  const Range lowest = items_[last - 1];
  std::copy(items_.begin() + last, items_.begin() + size_, items_.begin() + first);
  size_ -= last - first;
  if (highest.end > end) insert({end, highest.end, highest.stack});
  if (lowest.start < start) insert({lowest.start, start, lowest.stack});
  return lowest.stack;
}

}  // namespace memtrace::runtime
