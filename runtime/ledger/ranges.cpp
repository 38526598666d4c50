#include "runtime/ledger/ranges.h"

#include <algorithm>

#include "runtime/ledger/accounts.h"

namespace memtrace::runtime {

std::size_t Ranges::first_starting_below(std::uintptr_t address) const {
  std::size_t low = 0;
  for (std::size_t high = size_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    at(middle).start >= address ? low = middle + 1 : high = middle;
  }
  return low;
}

void Ranges::move_gap(std::size_t index) {
  Range* items = items_.begin();
  const std::size_t room = items_.size() - size_;
  if (room != 0 && index < gap_) std::copy_backward(items + index, items + gap_, items + gap_ + room);
  if (room != 0 && index > gap_) std::copy(items + gap_ + room, items + index + room, items + gap_);
  gap_ = index;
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
    gap_ = size_;
  }
  move_gap(first_starting_below(range.start));
  items_[gap_++] = range;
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
  for (; last < size_ && at(last).end > start; ++last) account(at(last), -1);
  if (first == last) return std::nullopt;

  const Range highest = at(first);
  const Range lowest = at(last - 1);
  move_gap(first);
  size_ -= last - first;
  if (highest.end > end) insert({end, highest.end, highest.stack});
  if (lowest.start < start) insert({lowest.start, start, lowest.stack});
  return lowest.stack;
}

}  // namespace memtrace::runtime
