#include "runtime/ledger/ledger.h"

#include <algorithm>

namespace memtrace::runtime {

Ledger::Ledger(const LedgerFile& file, Filters& filters, std::size_t block_limit, Random random)
    : file_(file),
      blocks_{Blocks(MemoryKind::heap, filters[BlockSet::heap], calls_, large_, ages_, file.header()),
              Blocks(MemoryKind::pool, filters[BlockSet::pool], calls_, large_, ages_, file.header()),
              Blocks(MemoryKind::mpi_object, filters[BlockSet::handles], calls_, large_, ages_, file.header())},
      heap_filter_(filters[BlockSet::heap]),
      ranges_(calls_, large_, ages_, file.header()),
      random_(random),
      block_limit_(block_limit) {
  Names::metered = nullptr;  // a forked child has its parent's
}

void Ledger::publish() {
  allowance::published_tables = &header().own_now.tables;
  header().block_tables = {reinterpret_cast<std::uintptr_t>(blocks(BlockSet::heap).table_head()),
                           reinterpret_cast<std::uintptr_t>(ranges_.table_head())};
  note_own_bytes();
  __atomic_store_n(&header().magic, layout::kLedgerMagic, __ATOMIC_RELEASE);
}

bool Ledger::has_roots() {
  if (calls_.size() >= kMemoryKinds) return true;
  if (calls_.start(file_)) {
    heap_filter_.expect_hot_slots(false);
    for (Blocks& set : blocks_) set.refill_filter();
    return true;
  }
  header().count(layout::Loss::no_room_for_block);
  return false;
}

void Ledger::close() {
  allowance::published_tables = nullptr;
  settle();
  if (hot_ != nullptr) hot_->close();
  for (Blocks& set : blocks_) set.close();
  ranges_.close();
  marks_.close();
  if (names_ != nullptr) names_->close();
  caches_.close();
  threads_.close();
  device_blocks_.close();
  device_calls_.close();
  os_calls_.close();
  large_.close();
  ages_.close();

  calls_.close();
  folding_.close();
  header().own_now.tables = header().own_now.file = 0;
  file_.close();
}

RawStack Ledger::to_keep(const RawStack& stack, MemoryKind kind, const Claim& claim) {
  if (allowance::whole() == allowance::kUnbounded) return stack;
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
  block.born = ages_.birth(calls_[block.stack], static_cast<std::uint32_t>(block.stack));
  const bool is_beside_hot = hot_ != nullptr && set == BlockSet::heap;
  if (is_beside_hot) hot_->settle(calls_, header());
  if (live.admits(block, random_)) live.add(block);
  if (is_beside_hot) hot_->begin_round(header());
  if (const std::size_t limit = block_limit(); live.size() >= limit) [[unlikely]] {
    if (set != BlockSet::handles) thin_blocks(limit / 2, set);
    if (live.size() > limit / 4 * 3) live.raise_floor(limit / 3 * 2, random_);
  }
  note_own_bytes();
}

void Ledger::restore_block(const Block& block) {
  if (!knows(block.stack)) return;
  settle();
  blocks(BlockSet::heap).add(block);
  settle();
}

[[gnu::noinline]] bool Ledger::free_beside_hot_blocks(std::uintptr_t address, Block* freed) {
  if (!blocks(BlockSet::heap).has(address)) return false;
  hot_->settle(calls_, header());
  blocks(BlockSet::heap).remove(address, freed);
  hot_->begin_round(header());
  return true;
}

void Ledger::open_hot_site(const HotSite& site, const void* caller) {
  if (hot_ == nullptr) hot_ = HotBlocks::create(header(), heap_filter_);
  if (hot_ == nullptr) return;
  hot_->open_site(file_, site, caller);
  settle();
  note_own_bytes();
}

void Ledger::close_hot_sites() {
  if (hot_ == nullptr) return;
  hot_->close_sites();
  hot_->settle(calls_, header(), true);
  hot_->begin_round(header());
}

layout::HotSlot* Ledger::add_hot_slot(std::uintptr_t address, std::uint64_t size) {
  return hot_ == nullptr ? nullptr : hot_->add_slot(file_, address, size);
}

void Ledger::settle() {
  if (hot_ == nullptr) return;
  hot_->settle(calls_, header());
  hot_->begin_round(header());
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

Names* Ledger::names() {
  if (names_ != nullptr) return names_;
  close_hot_sites();  // they do not yet ask which region a thread is in
  return names_ = Names::create(CallTable::room_for_names());
}

Name* Ledger::add_name(Name* parent, layout::NameKind kind, std::string_view text) {
  Name* name = names_->add(file_, parent, kind, text);
  note_own_bytes();
  return name;
}

void Ledger::set_interval(std::uint64_t interval) {
  __atomic_store_n(&interval_, interval, __ATOMIC_RELAXED);
  header().largest_interval = std::max(header().largest_interval, interval);
}

void Ledger::note_own_bytes() {
  std::size_t tables = calls_.bytes() + folding_.bytes() + ranges_.bytes() + device_blocks_.bytes();
  for (const Blocks& set : blocks_) tables += set.bytes();
  if (hot_ != nullptr) tables += hot_->bytes();
  if (names_ != nullptr) tables += names_->bytes();
  layout::OwnMemory& own = header().own_now;
  own.tables = static_cast<std::int64_t>(tables);
  const auto bytes = static_cast<std::int64_t>(tables + file_.bytes() + own.unwinding);
  if (bytes > header().own_bytes) header().own_bytes = bytes;
}

}  // namespace memtrace::runtime
