// The blocks of sites that allocate too fast to unwind and lock each time, and too much to sample. Each is still
// counted exactly, by one store into a slot that the agent reads. The ledger's accounts catch up when they are settled.
//
// No lock is needed, since each part has one writer at a time. A site lies at one place on one thread's stack.
// A slot serves one stretch of addresses, which is so short that only one such block can begin in it.
#pragma once

#include <atomic>

#include "runtime/ledger/call_table.h"
#include "runtime/ledger/chance.h"
#include "runtime/ledger/free_filter.h"

namespace memtrace::runtime {

// Smaller blocks are cheap enough to sample.
constexpr std::uint64_t kSmallestHot = 4 << 10;

// It is known by the words that unwinding its innermost frames would read. Only `largest` ever changes.
struct HotSite {
  static constexpr std::size_t kFrames = 8;
  struct Word {
    const std::uintptr_t* place;
    std::uintptr_t value;
    bool operator==(const Word&) const = default;
  };

  const void* frame;
  std::atomic<std::uint64_t> largest;  // a block beyond it is rare enough to record in full; 0 while the site is closed
  layout::HotSum* sum;
  std::uint64_t script_key;  // of its Python frames, or 0
  StackId stack;
  bool has_many_words;                      // more than one for each frame
  std::array<Word, 2 * kFrames + 2> words;  // innermost first, and then the first again

  // It stops at the first that differs, so it reads nothing that unwinding would not.
  [[nodiscard, gnu::always_inline]] bool stands() const {
#pragma GCC unroll 18
    for (std::size_t index = 0; index < words.size(); ++index) {
      if (index == kFrames && !has_many_words) break;
      if (*words[index].place != words[index].value) [[unlikely]]
        return false;
    }
    return true;
  }
};

// It lies in fresh pages, whose zeros are its empty state. They are never given back, as any thread may be using them.
class HotBlocks {
 public:
  // Null if there is no memory.
  static HotBlocks* create(layout::Header& header, FreeFilter& filter);

  // These need no lock.

  template <typename Accepts>
  [[gnu::always_inline]] const HotSite* site_at(const void* frame, const void* caller, Accepts accepts) const {
    for (const auto& way : open_sites_[set_of(frame, caller)]) {
      const HotSite* site = way.load(std::memory_order_acquire);
      if (site == nullptr) break;
      if (accepts(*site)) return site;
    }
    return nullptr;
  }

  // Of the stretch that a block begins in.
  static std::uint64_t key_of(std::uintptr_t address, std::uint64_t size) {
    return size >= kAlwaysRecorded ? address | (kAlwaysRecorded - 1) : (address | (kSmallestHot - 1)) - 1;
  }

  [[nodiscard, gnu::always_inline]] layout::HotSlot* slot_for(std::uint64_t key) const {
    for (std::size_t index = home_of(key);; index = (index + 1) % index_.size()) {
      const std::uint64_t found = index_[index].key.load(std::memory_order_acquire);
      if (found == key) [[likely]]
        return index_[index].slot;
      if (found == 0) return nullptr;
    }
  }

  // In this order, or the address might be of the slot's last block, and the size of its next.
  [[gnu::always_inline]] static bool holds(const layout::HotSlot* slot, std::uintptr_t address) {
    return slot != nullptr && __atomic_load_n(&slot->held.word, __ATOMIC_ACQUIRE) != 0 &&
           __atomic_load_n(&slot->address, __ATOMIC_RELAXED) == address;
  }

  // Null unless a hot block lives at the address.
  [[nodiscard, gnu::always_inline]] layout::HotSlot* slot_holding(std::uintptr_t address) const {
    if (layout::HotSlot* slot = slot_for(key_of(address, kAlwaysRecorded)); holds(slot, address)) return slot;
    layout::HotSlot* slot = slot_for(key_of(address, kSmallestHot));
    return holds(slot, address) ? slot : nullptr;
  }

  // Has a free of the address look into the slot. False if that cannot be.
  bool aim(layout::HotSlot& slot, std::uintptr_t address);

  [[nodiscard]] bool is_paused() const { return __atomic_load_n(&switches_->paused, __ATOMIC_RELAXED) != 0; }

  // A thread says once in each round that it has changed a slot, and learns how far the heap was below its peak.
  [[nodiscard]] std::uint32_t round() const { return round_.load(std::memory_order_relaxed); }
  std::int64_t join_round() {
    is_unsettled_.store(true, std::memory_order_release);
    return room_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_unsettled() const { return is_unsettled_.load(std::memory_order_relaxed); }

  // These need the ledger's lock.

  void open_site(LedgerFile& file, const HotSite& site, const void* caller);
  // Until they are opened again, their blocks are recorded as any others.
  void close_sites();
  // Null if there is no room. Once there is none for blocks of this size, no site is opened for them.
  layout::HotSlot* add_slot(LedgerFile& file, std::uintptr_t address, std::uint64_t size);
  [[nodiscard]] bool has_slots_for(std::uint64_t size) const;

  // Brings the accounts up to date with the slots. A word from a thread can be missed, so `thoroughly` needs none.
  void settle(const CallTable& calls, layout::Header& header, bool thoroughly = false);
  // After the heap's accounts have changed.
  void begin_round(const layout::Header& header);
  // A thread has passed the peak, and is about to free.
  void widen_slack(const layout::Header& header, std::int64_t now_ns);

  template <typename Visit>
  void for_each_slot(Visit visit) const {
    for (std::uint32_t index = 0; index < slots_.size(); ++index) visit(slots_[index]);
  }

  [[nodiscard]] std::size_t bytes() const;
  void close();

 private:
  static constexpr int kSetBits = 8;
  static constexpr std::size_t kWays = 8;
  static constexpr int kIndexBits = 14;
  static_assert(layout::kMaxHotSlots < 1 << kIndexBits);

  struct Entry {
    std::atomic<std::uint64_t> key;
    layout::HotSlot* slot;
  };

  static std::size_t set_of(const void* frame, const void* caller) {
    const auto mixed = reinterpret_cast<std::uintptr_t>(frame) + reinterpret_cast<std::uintptr_t>(caller);
    return mixed * 0x9e37'79b9'7f4a'7c15 >> (64 - kSetBits);
  }
  static std::size_t home_of(std::uint64_t key) { return key * 0x9e37'79b9'7f4a'7c15 >> (64 - kIndexBits); }

  const layout::Switches* switches_;
  FreeFilter* filter_;
  std::atomic<std::uint32_t> round_;
  std::atomic<std::int64_t> room_;
  alignas(64) std::atomic<bool> is_unsettled_;
  std::int64_t slack_;
  std::int64_t passed_peak_at_ns_;
  std::array<std::uint32_t, 2> slot_counts_;  // for blocks that are not large, and those that are
  SectionWriter<layout::HotSum, Access::unlocked> sums_;
  SectionWriter<layout::HotSlot, Access::unlocked> slots_;
  alignas(64) std::array<std::array<std::atomic<HotSite*>, kWays>, 1 << kSetBits> open_sites_;
  std::array<Entry, 1 << kIndexBits> index_;
  std::array<HotSite, layout::kMaxHotSites> sites_;
};

}  // namespace memtrace::runtime
