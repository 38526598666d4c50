#include "runtime/ledger/ledger.h"

#include <algorithm>

namespace memtrace::runtime {

namespace {

constexpr std::size_t kMaxHandles = 1 << 22;

}  // namespace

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
  header().own_now.tables = header().own_now.file = 0;
  file_.close();
}

void Ledger::allocate_block(const Block& block, BlockSet set) {
  Blocks& live = blocks(set);
  if (set == BlockSet::handles && live.size() == kMaxHandles) return header().count(layout::Loss::no_room_for_block);
  Accounts::count_allocation(calls_[block.stack], block.share());
  live.add(block);
  if (set != BlockSet::handles && live.size() >= block_limit_) {
    thin_blocks(block_limit_ / 2, set);
    block_limit_ = std::max(block_limit_, live.size() * 3 / 2);  // large blocks cannot be thinned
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
  std::size_t tables = calls_.bytes() + ranges_.bytes() + device_blocks_.bytes();
  for (const Blocks& set : blocks_) tables += set.bytes();
  layout::OwnMemory& own = header().own_now;
  own.tables = static_cast<std::int64_t>(tables);
  const auto bytes = static_cast<std::int64_t>(tables + file_.bytes() + own.unwinding);
  if (bytes > header().own_bytes) header().own_bytes = bytes;
}

}  // namespace memtrace::runtime
