#include "runtime/ledger/ledger.h"

#include <algorithm>

namespace memtrace::runtime {

Ledger::Ledger(const LedgerFile& file, Filters& filters, std::size_t block_limit, Random random)
    : file_(file),
      blocks_{Blocks(MemoryKind::heap, filters[BlockSet::heap], calls_, large_, file.header()),
              Blocks(MemoryKind::pool, filters[BlockSet::pool], calls_, large_, file.header()),
              Blocks(MemoryKind::mpi_object, filters[BlockSet::handles], calls_, large_, file.header())},
      ranges_(calls_, large_, file.header()),
      random_(random),
      block_limit_(block_limit) {}

bool Ledger::publish() {
  const bool started = calls_.start(file_);
  if (!started) header().count(layout::Loss::no_room_for_block);
  note_own_bytes();
  __atomic_store_n(&header().magic, layout::kLedgerMagic, __ATOMIC_RELEASE);
  return started;
}

void Ledger::close() {
  for (Blocks& set : blocks_) set.close();
  ranges_.close();
  marks_.close();
  device_blocks_.close();
  device_calls_.close();
  os_calls_.close();
  large_.close();
  calls_.close();
  folding_.close();
  header().own_now.tables = header().own_now.file = 0;
  file_.close();
}

RawStack Ledger::to_keep(const RawStack& stack, MemoryKind kind, const Claim& claim) {
  const auto is_live = [this](std::uintptr_t address) {
    return ranges_.has(address) || std::ranges::any_of(blocks_, [=](const Blocks& set) { return set.has(address); });
  };
  const RawStack kept = folding_.apply(stack, kind, claim, calls_.fullness(), is_live);
  if (kept.addresses.empty()) header().count(layout::Loss::no_stack);
  return kept;
}

// Just under the load at which the table would double.
std::size_t Ledger::block_limit() const {
  return std::min(block_limit_, std::bit_floor(allowance::for_one_table() / sizeof(Block)) / 4 * 3 - 1);
}

void Ledger::allocate_block(Block block, BlockSet set) {
  Blocks& live = blocks(set);
  Accounts::count_allocation(calls_[block.stack], block.share());
  if (live.admits(block, random_)) live.add(block);
  if (const std::size_t limit = block_limit(); live.size() >= limit) [[unlikely]] {
    if (set != BlockSet::handles) thin_blocks(limit / 2, set);
    if (live.size() > limit / 4 * 3) live.raise_floor(limit / 3 * 2, random_);
  }
  note_own_bytes();
}

void Ledger::restore_block(const Block& block) {
  if (knows(block.stack)) blocks(BlockSet::heap).add(block);
}

void Ledger::restore_range(const Range& range) {
  if (knows(range.stack)) ranges_.add(range);
}

void Ledger::thin_blocks(std::size_t target, BlockSet set) {
  set_interval(blocks(set).thin(target, interval_, random_));
}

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
  std::size_t tables = calls_.bytes() + folding_.bytes() + ranges_.bytes() + device_blocks_.bytes();
  for (const Blocks& set : blocks_) tables += set.bytes();
  layout::OwnMemory& own = header().own_now;
  own.tables = static_cast<std::int64_t>(tables);
  const auto bytes = static_cast<std::int64_t>(tables + file_.bytes() + own.unwinding);
  if (bytes > header().own_bytes) header().own_bytes = bytes;
}

}  // namespace memtrace::runtime
