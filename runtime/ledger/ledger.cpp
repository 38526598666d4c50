#include "runtime/ledger/ledger.h"

#include <algorithm>

namespace memtrace::runtime {

Ledger::Ledger(const LedgerFile& file, FreeFilter& filter, std::size_t block_limit, Random random)
    : file_(file),
      blocks_(filter, calls_, file.header()),
      ranges_(calls_, file.header()),
      random_(random),
      block_limit_(block_limit) {}

bool Ledger::publish() {
  const bool started = calls_.start(file_);
  if (!started) header().count(layout::Loss::no_room_for_block);
  note_own_bytes();
  __atomic_store_n(&header().magic, layout::kLedgerMagic, __ATOMIC_RELEASE);
  return started;
}

void Ledger::allocate_block(const Block& block) {
  Accounts::count_allocation(calls_[block.stack], block.share());
  blocks_.add(block);
  if (blocks_.size() >= block_limit_) {
    thin_blocks(block_limit_ / 2);
    block_limit_ = std::max(block_limit_, blocks_.size() * 3 / 2);  // large blocks cannot be thinned
  }
  note_own_bytes();
}

void Ledger::thin_blocks(std::size_t target) { set_interval(blocks_.thin(target, interval_, random_)); }

void Ledger::map_range(const Range& range) {
  Accounts::count_allocation(calls_[range.stack], {.size = range.end - range.start});
  ranges_.add(range);
  note_own_bytes();
}

void Ledger::set_interval(std::uint64_t interval) {
  __atomic_store_n(&interval_, interval, __ATOMIC_RELAXED);
  header().largest_interval = std::max(header().largest_interval, interval);
}

void Ledger::note_own_bytes() {
  const auto bytes = static_cast<std::int64_t>(file_.bytes() + calls_.bytes() + blocks_.bytes() + ranges_.bytes());
  if (bytes > header().own_bytes) header().own_bytes = bytes;
}

}  // namespace memtrace::runtime
