#include "runtime/ledger/ranges.h"

#include "runtime/ledger/accounts.h"

namespace memtrace::runtime {

void Ranges::account(const Range& range, int sign) {
  Accounts(header_).change(calls_[range.stack], sign * static_cast<std::int64_t>(range.end - range.start), 0, sign);
  const std::uint64_t size = range.end - range.start;
  ages_.change(calls_[range.stack], range.born, sign * static_cast<std::int64_t>(size));
  sign > 0 ? large_.add(range.start, size, range.stack) : large_.remove(range.start, size);
}

void Ranges::insert(const Range& range) {
  items_.insert(range) ? account(range, 1) : header_.count(layout::Loss::no_room_for_block);
}

void Ranges::add(Range range) {
  remove(range.start, range.end);
  range.born = ages_.birth(calls_[range.stack], static_cast<std::uint32_t>(range.stack));

  insert(range);
  Accounts(header_).note_peak(calls_[range.stack].kind, range.stack);
}

std::optional<StackId> Ranges::remove(std::uintptr_t start, std::uintptr_t end) {
  Range highest{};
  Range lowest{};
  items_.erase_overlapping(start, end, [&](const Range& range) {
    account(range, -1);
    ages_.count_freed(calls_[range.stack], range.born,
                      static_cast<std::int64_t>(std::min(end, range.end) - std::max(start, range.start)));

    if (highest.end == 0) highest = range;
    lowest = range;
  });
  if (highest.end == 0) return std::nullopt;
  if (highest.end > end) insert({end, highest.end, highest.stack, highest.born});
  if (lowest.start < start) insert({lowest.start, start, lowest.stack, lowest.born});
  return lowest.stack;
}

}  // namespace memtrace::runtime
