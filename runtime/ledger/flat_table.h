// A hash table with linear probing, keyed by an entry's `key`, which is never 0.
#pragma once

#include <algorithm>
#include <bit>

#include "runtime/ledger/page_array.h"

namespace memtrace::runtime {

template <typename Entry>
class FlatTable {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t slots() const { return slots_.size(); }
  [[nodiscard]] std::size_t bytes() const { return slots_.bytes(); }

  [[nodiscard]] Entry* find(std::uint64_t key) const {
    if (size_ == 0) return nullptr;
    Entry& slot = slot_for(key);
    return slot.key == key ? &slot : nullptr;
  }

  // Needs no lock: during a rebuild it merely fetches the wrong line.
  void prefetch(std::uint64_t key) const {
    const std::uintptr_t hint = __atomic_load_n(&prefetch_hint_, __ATOMIC_RELAXED);
    __builtin_prefetch(reinterpret_cast<const void*>((hint & ~63UL) + home(key, hint & 63) * sizeof(Entry)), 1);
  }

  // The entry with this key, or the empty slot to `fill` with it. Null if the table cannot grow.
  [[nodiscard]] Entry* place_for(std::uint64_t key) {
    if (size_ * 3 + 257 > slots_.size() && slots_for(size_) > slots_.size() && !rebuild() &&
        size_ * 4 / 3 >= slots_.size())
      return nullptr;
    return &slot_for(key);
  }

  void fill(Entry& empty, const Entry& entry) {
    empty = entry;
    ++size_;
  }

  void erase(Entry& entry) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t hole = &entry - slots_.begin();
    for (std::size_t later = (hole + 1) & mask; slots_[later].key != 0; later = (later + 1) & mask) {
      if (((later - home(slots_[later].key, shift_)) & mask) < ((later - hole) & mask)) continue;
      slots_[hole] = slots_[later];
      hole = later;
    }
    slots_[hole].key = 0;
    --size_;
  }

  // Needs no memory. No entry moves across an empty slot, so by starting at one `goes` sees each once.
  template <typename Test>
  void erase_if(Test goes) {
    const std::size_t empty =
        std::ranges::find_if(slots_, [](const Entry& entry) { return entry.key == 0; }) - slots_.begin();
    for (std::size_t step = 1; step < slots_.size(); ++step) {
      Entry& entry = slots_[(empty + step) & (slots_.size() - 1)];
      while (entry.key != 0 && goes(entry)) erase(entry);
    }
  }

  void clear() {
    PageArray<Entry>().swap(slots_);
    size_ = 0;
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : slots_) {
      if (entry.key != 0) visit(entry);
    }
  }

  // Moves the entries to as many slots as suit their number.
  [[gnu::noinline]] bool rebuild() {
    if (std::bit_ceil(slots_for(size_)) == slots_.size()) return true;
    PageArray<Entry> other(std::bit_ceil(slots_for(size_)));
    if (other.size() == 0) return false;
    if (allowance::published_tables != nullptr && other.bytes() > bytes())
      *allowance::published_tables += static_cast<std::int64_t>(other.bytes() - bytes());
    other.swap(slots_);
    shift_ = 64 - std::countr_zero(slots_.size());
    __atomic_store_n(&prefetch_hint_, reinterpret_cast<std::uintptr_t>(slots_.begin()) | shift_, __ATOMIC_RELAXED);
    size_ = 0;
    // Entries keep their order, so the new pages fill as the old ones go, and the program's peak never holds both.
    for (std::size_t first = 0; first < other.size(); first += kMovedAtOnce) {
      const std::size_t end = std::min(first + kMovedAtOnce, other.size());
      for (std::size_t index = first; index < end; ++index) {
        if (other[index].key != 0) fill(slot_for(other[index].key), other[index]);
      }
      if (end < other.size()) syscall(SYS_madvise, &other[first], kMovedAtOnce * sizeof(Entry), MADV_DONTNEED);
    }
    return true;
  }

 private:
  // Sparse while that is cheap, since long probes mispredict. Beyond kSparseSlots, up to three quarters full.
  static constexpr std::size_t kSparseSlots = 1 << 16;
  static constexpr std::size_t kMovedAtOnce = 1 << 14;
  static constexpr std::size_t kLargestEntry = 24;
  static std::size_t slots_for(std::size_t entries) {
    const std::size_t sparse = std::min(kSparseSlots, std::bit_floor(allowance::for_one_table() / 4 / kLargestEntry));
    return std::max(std::min(entries * 3 + 257, sparse), entries * 4 / 3 + 1);
  }

  static std::size_t home(std::uint64_t key, std::size_t shift) { return (key * 0x9e37'79b9'7f4a'7c15) >> shift; }

  [[nodiscard]] Entry& slot_for(std::uint64_t key) const {
    std::size_t index = home(key, shift_);
    while (slots_[index].key != key && slots_[index].key != 0) index = (index + 1) & (slots_.size() - 1);
    return slots_[index];
  }

  // These two come first, as in layout::TableHead.
  PageArray<Entry> slots_;
  std::size_t size_ = 0;
  std::size_t shift_ = 0;
  std::uintptr_t prefetch_hint_ = 0;  // the slots' address, and the shift in its low bits
};

}  // namespace memtrace::runtime
