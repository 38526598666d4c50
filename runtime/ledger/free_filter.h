// Tells `free`, without a lock, that an address is certainly not a recorded block.
// Two counting filters: a small one that stays in cache, and a second that catches most of the first's mistakes.
// Any thread reads. Writers hold the ledger's lock, but for hot slots, which count in the first filter's top bits.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/ledger/kernel.h"

namespace memtrace::runtime {

class FreeFilter {
 public:
  static constexpr int kFirstBits = 16;

  // The whole cost of a free that is not recorded.
  [[nodiscard]] bool first_passes(std::uintptr_t address) const { return load(counts_[first(address)]) != 0; }
  [[nodiscard]] bool second_passes(std::uintptr_t address) const { return load(counts_[second(address)]) != 0; }

  void prefetch(std::uintptr_t address) const { __builtin_prefetch(&counts_[second(address)], 1); }

  // For the whole aligned stretch that holds the address. Only under the ledger's lock.
  static constexpr std::uintptr_t kStretch = 256;
  [[nodiscard]] bool stretch_passes(std::uintptr_t address) const {
    std::uint64_t counts = 0;
    __builtin_memcpy(&counts, &counts_[first(address & ~(kStretch - 1))], sizeof counts);
    return counts != 0;
  }

  [[nodiscard]] bool was_used() const { return was_used_; }

  void add(std::uintptr_t address) {
    was_used_ = true;
    change_first(counts_[first(address)], 1);
    change(counts_[second(address)], 1);
  }

  void remove(std::uintptr_t address) {
    change_first(counts_[first(address)], -1);
    change(counts_[second(address)], -1);
  }

  // Call under the lock, before the first hot slot. From then on, the first filter changes atomically.
  void expect_hot_slots(bool expects) {
    if (expects == has_hot_slots_) return;
    if (!expects) {
      for (std::size_t i = 0; i < 1U << kFirstBits; ++i) store(counts_[i], counts_[i] & kPinned);
    }
    has_hot_slots_ = expects;
  }

  // False if its count is full.
  [[nodiscard]] bool add_hot(std::uintptr_t address) {
    return update(counts_[first(address)],
                  [](int count) { return count + kOneHot <= UINT8_MAX ? count + kOneHot : count; });
  }
  void remove_hot(std::uintptr_t address) {
    update(counts_[first(address)], [](int count) { return count >= kOneHot ? count - kOneHot : count; });
  }

  // Makes the address pass for good.
  void pin(std::uintptr_t address) {
    has_pins_ = true;
    store(counts_[first(address)], kPinned);
    store(counts_[second(address)], kPinned);
  }

  // Without touching its pages, which a forked child would have to copy. False if it cannot be done so.
  bool discard() {
    return !has_pins_ && !has_hot_slots_ && syscall(SYS_madvise, counts_.data(), counts_.size(), MADV_DONTNEED) == 0;
  }

  // An address that both filters hold passes throughout.
  void become(const FreeFilter& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      const int own = load(counts_[i]) & kPinned;
      if (own != kPinned && own != other.counts_[i]) shift(counts_[i], other.counts_[i] - own);
    }
  }

 private:
  static constexpr int kSecondBits = 18;
  static constexpr std::uint8_t kSaturated = 62;  // no longer counts, until `become`
  static constexpr std::uint8_t kPinned = 63;
  static constexpr int kOneHot = 64;

  // Neighbours in the heap are neighbours here, so a program's hot blocks take few cache lines.
  static std::size_t first(std::uintptr_t address) { return (address >> 5) & ((1U << kFirstBits) - 1); }
  static std::size_t second(std::uintptr_t address) {
    return (1U << kFirstBits) + ((address * 0xff51'afd7'ed55'8ccd) >> (64 - kSecondBits));
  }
  static std::uint8_t load(const std::uint8_t& count) { return __atomic_load_n(&count, __ATOMIC_RELAXED); }
  static void store(std::uint8_t& count, std::uint8_t value) { __atomic_store_n(&count, value, __ATOMIC_RELAXED); }
  static void change(std::uint8_t& count, int by) {
    if (count < kSaturated) store(count, count + by);
  }

  void change_first(std::uint8_t& count, int by) const {
    if ((load(count) & kPinned) < kSaturated) shift(count, by);
  }
  void shift(std::uint8_t& count, int by) const {
    has_hot_slots_ ? static_cast<void>(__atomic_fetch_add(&count, by, __ATOMIC_RELAXED)) : store(count, count + by);
  }
  // Returns whether it changed.
  template <typename Rule>
  static bool update(std::uint8_t& count, Rule rule) {
    std::uint8_t seen = load(count);
    while (!__atomic_compare_exchange_n(&count, &seen, rule(seen), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return rule(seen) != seen;
  }

  alignas(4096) std::array<std::uint8_t, (1U << kFirstBits) + (1U << kSecondBits)> counts_{};
  bool was_used_ = false;
  bool has_pins_ = false;
  bool has_hot_slots_ = false;
};

}  // namespace memtrace::runtime
