// One process's totals by call stack, in memory that its agent reads and that outlives a SIGKILL.
// Callers hold one lock around every call: with atomics alone, the parts do not add up to the peak.
#pragma once

#include "runtime/ledger/blocks.h"
#include "runtime/ledger/caches.h"
#include "runtime/ledger/device_calls.h"
#include "runtime/ledger/folding.h"
#include "runtime/ledger/hot_blocks.h"
#include "runtime/ledger/marks.h"
#include "runtime/ledger/os_call_pages.h"
#include "runtime/ledger/ranges.h"
#include "runtime/ledger/started_threads.h"

namespace memtrace::runtime {

// Each has its own keys: a pool's first block has the address of the heap block that holds it.
enum class BlockSet : std::uint8_t { heap, pool, handles };

struct Filters {
  std::array<FreeFilter, 3> all;
  FreeFilter& operator[](BlockSet set) { return all[static_cast<std::size_t>(set)]; }
};

class Ledger {
 public:
  // Takes over a created file. Thins a table of blocks whenever it holds `block_limit`, or its share of the allowance.
  Ledger(const LedgerFile& file, Filters& filters, std::size_t block_limit, Random random);

  // Makes the ledger visible to the agent.
  void publish();
  // No stack may be added unless this is true. They are made only now, as many a short command never allocates.
  [[nodiscard]] bool has_roots();
  // Gives back its memory, and leaves the file as it is. After it, only calls that need no lock are safe.
  void close();

  [[nodiscard]] layout::Header& header() const { return file_.header(); }

  [[nodiscard]] std::optional<StackId> find_stack(std::uint64_t key) const { return calls_.find(key); }
  // For a stack that was not found: all of it or, when room is short, its innermost frames.
  RawStack to_keep(const RawStack& stack, MemoryKind kind, const Claim& claim);
  StackId add_stack(const RawStack& stack, MemoryKind kind, std::span<const Call> calls) {
    return calls_.add(file_, stack, kind, calls);
  }
  void forget_addresses() {
    calls_.forget_addresses();
    close_hot_sites();
  }
  [[nodiscard]] const layout::Stack& stack(StackId id) const { return calls_[id]; }

  // Without the lock, so that the cache misses overlap the work that comes before the change.
  void prefetch_block(std::uintptr_t address) { blocks(BlockSet::heap).prefetch(address); }
  void allocate_block(Block block, BlockSet set = BlockSet::heap);
  bool free_block(std::uintptr_t address, Block* freed = nullptr, BlockSet set = BlockSet::heap) {
    if (hot_ != nullptr && set == BlockSet::heap) [[unlikely]]
      return free_beside_hot_blocks(address, freed);
    return blocks(set).remove(address, freed);
  }
  void move_handle(std::uintptr_t from, std::uintptr_t to) { blocks(BlockSet::handles).move(from, to); }
  void free_pool_blocks(std::uintptr_t start, std::uintptr_t end) { blocks(BlockSet::pool).remove_within(start, end); }
  // Undoes `free_block`, after a realloc that failed.
  void restore_block(const Block& block);
  [[nodiscard]] std::size_t block_count() { return blocks(BlockSet::heap).size(); }
  void thin_blocks(std::size_t target, BlockSet set = BlockSet::heap);

  // Null until a site has been opened.
  [[nodiscard]] HotBlocks* hot_blocks() const { return hot_; }
  void open_hot_site(const HotSite& site, const void* caller);
  void close_hot_sites();
  layout::HotSlot* add_hot_slot(std::uintptr_t address, std::uint64_t size);
  // Counts the hot blocks as they are now, and notes the peak that they may make.
  void settle();

  void map_range(const Range& range);
  std::optional<StackId> unmap_range(std::uintptr_t start, std::uintptr_t end) { return ranges_.remove(start, end); }
  void restore_range(const Range& range);

  // Calls `visit` with each live block of every kind, as a Block. Their shares add up to their stacks' live bytes.
  template <typename Visit>
  void for_each_live_block(Visit visit) const {
    for (const Blocks& set : blocks_) set.for_each(visit);
    if (hot_ != nullptr) {
      hot_->for_each_slot([&](const layout::HotSlot& slot) {
        const layout::HotBlock held = slot.held;
        if (held.word != 0)
          visit(Block{slot.address, static_cast<std::uint64_t>(held.size()), 1, StackId(held.stack())});
      });
    }
    ranges_.for_each([&](const Range& range) { visit(Block{range.start, range.end - range.start, 1, range.stack}); });
    device_blocks_.for_each([&](const DeviceBlock& block) { visit(Block{block.start, block.size, 1, block.stack}); });
  }

  void note_thread(std::uintptr_t in_stack, StackId started_by) {
    if (knows(started_by)) threads_.add(file_, in_stack, started_by);
  }

  void mark(const char* name) {
    settle();
    if (has_roots()) marks_.add(file_, calls_, name);
  }

  // They are made at the first call. Null if there is no memory.
  Names* names();
  Name* add_name(Name* parent, layout::NameKind kind, std::string_view text);
  layout::Cache* update_cache(std::string_view framework, std::string_view space, layout::CacheLevel now) {
    return caches_.update(file_, framework, space, now);
  }

  DeviceBlocks& device_blocks() { return device_blocks_; }
  DeviceCalls& device_calls() { return device_calls_; }
  [[nodiscard]] std::optional<Range> heap_block_at(std::uintptr_t address, std::uint64_t reach) {
    return blocks(BlockSet::heap).holding(address, reach);
  }
  OsCallPages& os_calls() { return os_calls_; }

  [[nodiscard]] double stacks_fullness() const { return calls_.fullness(); }

  // The mean interval at which threads are to sample, which thinning raises. Read without the lock.
  [[nodiscard]] std::uint64_t interval() const { return __atomic_load_n(&interval_, __ATOMIC_RELAXED); }
  void set_interval(std::uint64_t interval);

 private:
  Blocks& blocks(BlockSet set) { return blocks_[static_cast<std::size_t>(set)]; }
  // A stack's id may be from before a detach.
  [[nodiscard]] bool knows(StackId stack) const { return static_cast<std::uint32_t>(stack) < calls_.size(); }
  [[nodiscard]] std::size_t block_limit() const;
  bool free_beside_hot_blocks(std::uintptr_t address, Block* freed);
  void note_own_bytes();

  LedgerFile file_;
  CallTable calls_;
  Folding folding_;
  LargeBlocks large_{file_};
  Ages ages_{file_};

  std::array<Blocks, 3> blocks_;
  FreeFilter& heap_filter_;
  HotBlocks* hot_ = nullptr;
  Ranges ranges_;
  Marks marks_;
  Names* names_ = nullptr;
  Caches caches_;
  StartedThreads threads_;
  DeviceBlocks device_blocks_{file_, calls_, ages_};
  DeviceCalls device_calls_{file_, device_blocks_};
  OsCallPages os_calls_{file_};
  Random random_;
  std::size_t block_limit_;
  std::uint64_t interval_ = 0;
};

}  // namespace memtrace::runtime
