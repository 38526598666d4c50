// The rule of each address that has been unwound. All threads share it, and none ever waits:
// a rule never changes once it is listed, and an address finds its rule through one word.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/unwind/frame_rule.h"

namespace memtrace::runtime::unwind {

// It lies in fresh pages, whose zeros are its empty state. What is stored under one `era` is not found under another.
class RuleCache {
 public:
  [[gnu::always_inline]] const FrameRule* find(std::uintptr_t address, std::uint32_t era) const {
    const std::size_t home = home_of(address);
    const std::uint64_t key = key_of(address, era);
    std::uint64_t number = slots_[home].load(std::memory_order_acquire) ^ key;
    if (number >= kRules) [[unlikely]]
      number = slots_[home ^ 1].load(std::memory_order_acquire) ^ key;
    return number < kRules ? &rules_[number] : nullptr;
  }

  void store(std::uintptr_t address, std::uint32_t era, const FrameRule& rule) {
    const std::size_t number = number_of(rule);
    if (number == kRules) return;
    if (++stores_ == kFewStores) more_slots_ = slots_.size() - kFewSlots;
    const std::size_t home = home_of(address);
    const std::uint64_t older = slots_[home].exchange(key_of(address, era) | number);
    if (older != 0) slots_[home ^ 1] = older;
    if (older == 0) ++filled_;
  }

  [[nodiscard]] std::size_t bytes() const {
    return std::min<std::size_t>(filled_ * std::size_t{2048}, (kFewSlots + more_slots_) * sizeof slots_[0]) +
           count_ * sizeof(FrameRule);
  }

 private:
  static constexpr int kSlotBits = 16;
  // Most programs have few addresses, and do with the first of the slots.
  static constexpr std::size_t kFewSlots = 1 << 14;
  static constexpr std::uint32_t kFewStores = 1 << 14;
  static constexpr int kRuleBits = 12;
  static constexpr std::size_t kRules = 1 << kRuleBits;
  static constexpr std::uint64_t kMixer = 0x9e37'79b9'7f4a'7c15;

  [[nodiscard]] std::size_t home_of(std::uintptr_t address) const {
    return address * kMixer >> (64 - kSlotBits) & (kFewSlots - 1 + more_slots_.load(std::memory_order_relaxed));
  }
  static std::uint64_t key_of(std::uintptr_t address, std::uint32_t era) {
    return (address + era * kMixer) << kRuleBits;
  }

  // Few rules differ, so a search costs less than reading one from its table did. kRules if there is no room.
  std::size_t number_of(const FrameRule& rule) {
    std::uint32_t count = count_;
    for (std::size_t number = 0; number < count; ++number) {
      if (is_listed_[number].load(std::memory_order_acquire) && rules_[number] == rule) return number;
    }
    while (count < kRules && !count_.compare_exchange_weak(count, count + 1)) {
    }
    if (count == kRules) return kRules;
    rules_[count] = rule;
    is_listed_[count].store(true, std::memory_order_release);
    return count;
  }

  std::array<std::atomic<std::uint64_t>, 1 << kSlotBits> slots_;
  std::atomic<std::size_t> more_slots_;
  std::atomic<std::uint32_t> stores_;
  std::atomic<std::uint32_t> filled_;
  std::atomic<std::uint32_t> count_;
  std::array<std::atomic<bool>, kRules> is_listed_;
  std::array<FrameRule, kRules> rules_;
};

}  // namespace memtrace::runtime::unwind
