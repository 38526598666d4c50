#include "agent/history/usage_digest.h"

#include <algorithm>
#include <numeric>

namespace memtrace::agent {

double weight_of(const Usage& usage) {
  constexpr double kBytesPerAllocation = 16;
  auto held = static_cast<double>(std::max(usage.live, usage.at_peak));
  // A framework's brief tensors all have the same innermost frame, so folding would leave them no line.
  if (usage.kind == MemoryKind::pool)
    held = std::max(held, static_cast<double>(usage.allocated) / std::max(usage.allocations, 1.0));
  return held * (counts_objects(usage.kind) ? kBytesPerObject : 1) + usage.allocations * kBytesPerAllocation;
}

void add_usage(Usage& sum, const Usage& usage) {
  sum.allocations += usage.allocations;
  sum.live_blocks += usage.live_blocks;
  sum.allocated += usage.allocated;
  sum.live += usage.live;
  sum.at_peak += usage.at_peak;
  sum.allocations_variance += usage.allocations_variance;
  sum.allocated_variance += usage.allocated_variance;
  sum.live_variance += usage.live_variance;
  sum.at_peak_variance += usage.at_peak_variance;
}

void UsageDigest::refresh(const std::vector<Usage>& usage, std::size_t room,
                          const std::function<bool(const Usage&)>& has_series) {
  if (shown_.empty()) {
    shown_.resize(room);
    std::iota(shown_.begin(), shown_.end(), 0);
  }
  std::vector<double> weights(usage.size());
  std::ranges::transform(usage, weights.begin(),
                         [&](const Usage& each) { return has_series(each) ? 0x1p62 : weight_of(each); });
  std::vector<bool> was_shown(usage.size());
  for (const std::uint32_t index : shown_) {
    was_shown[index] = true;
    weights[index] = weights[index] * 2 + 1;
  }
  std::vector<std::uint32_t> order(usage.size());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + static_cast<std::ptrdiff_t>(room);
  std::ranges::nth_element(order, last, std::greater(), [&](std::uint32_t index) { return weights[index]; });
  std::vector<bool> is_shown(usage.size());
  std::for_each(order.begin(), last, [&](std::uint32_t index) { is_shown[index] = true; });

  rows_.clear();
  auto newcomer = order.begin();
  for (std::uint32_t& index : shown_) {
    if (!is_shown[index]) {
      newcomer = std::find_if(newcomer, last, [&](std::uint32_t candidate) { return !was_shown[candidate]; });
      index = *newcomer++;
    }
    rows_.push_back(usage[index]);
  }
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) rows_.push_back({.kind = static_cast<MemoryKind>(kind)});
  std::for_each(last, order.end(),
                [&](std::uint32_t index) { add_usage(rows_[room + index_of(usage[index].kind)], usage[index]); });
}

}  // namespace memtrace::agent
