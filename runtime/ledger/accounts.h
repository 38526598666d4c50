// Keeps each stack's counters, each kind's total, and what every stack held at the peak, all in O(1).
// A new peak starts an epoch. A stack saves its live bytes the first time that it changes in one.
#pragma once

#include "runtime/layout/ledger_layout.h"
#include "runtime/ledger/call_table.h"
#include "runtime/ledger/kernel.h"
#include "runtime/ledger/names.h"

namespace memtrace::runtime {

// For a number that is not negative. llrint may be a call to libm.
inline std::int64_t nearest(double number) { return (static_cast<std::int64_t>(number * 2) + 1) / 2; }

// What one recorded block stands for: `weight` blocks of its size.
struct Share {
  std::uint64_t size;
  double weight = 1;

  [[nodiscard]] std::int64_t bytes() const {
    return weight == 1 ? static_cast<std::int64_t>(size) : nearest(static_cast<double>(size) * weight);
  }
  [[nodiscard]] double count_variance() const { return weight * (weight - 1); }
  [[nodiscard]] double variance() const {
    return static_cast<double>(size) * static_cast<double>(size) * count_variance();
  }
};

class Accounts {
 public:
  explicit Accounts(layout::Header& header) : header_(header) {}

  static void count_allocation(layout::Stack& stack, const Share& share) {
    stack.allocations += share.weight;
    stack.allocations_variance += share.count_variance();
    stack.allocated.bytes += share.bytes();
    stack.allocated.variance += share.variance();
  }

  void change(layout::Stack& stack, std::int64_t bytes, double variance, double blocks) {
    layout::Total& total = header_.totals[index_of(stack.kind) % kMemoryKinds];
    if (stack.epoch != total.epoch) {
      stack.at_peak = stack.live;
      __atomic_store_n(&stack.epoch, total.epoch, __ATOMIC_RELEASE);
    }
    stack.live.bytes += bytes;
    stack.live_blocks += blocks;
    // Rounding must not leave a stack that holds nothing with an error.
    stack.live.variance = stack.live.bytes == 0 ? 0 : stack.live.variance + variance;
    total.live += bytes;
    ++header_.changes;
    if (Names::metered != nullptr) [[unlikely]]
      Names::metered->charge(stack.kind, bytes, variance);
  }

  // `by` is the stack that has just allocated, if one has.
  void note_peak(MemoryKind kind, std::optional<StackId> by = {}) {
    layout::Total& total = header_.totals[index_of(kind)];
    if (total.live <= total.peak) return;
    total.peak = total.live;
    ++total.epoch;
    total.peak_at_ns = kernel::clock_ns(CLOCK_MONOTONIC_COARSE);
    if (by && total.peak - total.call.peak > total.call.peak / kPeakPerStep)
      total.call = {total.peak, kernel::clock_ns(), static_cast<std::uint32_t>(*by)};
  }

 private:
  static constexpr std::int64_t kPeakPerStep = 128;

  layout::Header& header_;
};

}  // namespace memtrace::runtime
