#include "aggregator/analysis/sites/estimate.h"

#include <algorithm>
#include <cmath>

namespace memtrace::analysis {
namespace {

std::int64_t whole(double value) { return value > 0 ? std::llround(std::min(value, 0x1p62)) : 0; }

}  // namespace

void UsageSum::add(const Usage& usage) {
  allocations_ += {usage.allocations, usage.allocations_variance};
  allocated_ += {static_cast<double>(usage.allocated), usage.allocated_variance};
  live_ += {static_cast<double>(usage.live), usage.live_variance};
  at_peak_ += {static_cast<double>(usage.at_peak), usage.at_peak_variance};
  live_blocks_ += usage.live_blocks;
}

void UsageSum::add(const UsageSum& other) {
  allocations_ += other.allocations_;
  allocated_ += other.allocated_;
  live_ += other.live_;
  at_peak_ += other.at_peak_;
  live_blocks_ += other.live_blocks_;
}

Estimate UsageSum::Sum::estimate(double grain, double deviations) const {
  return {whole(value), whole(std::ceil(deviations * std::sqrt(variance + grain * grain)))};
}

// Its variance is not kept, so it is taken to be as sure as the bytes are.
Estimate UsageSum::live_blocks() const {
  const Estimate bytes = live();
  return {whole(live_blocks_), whole(live_blocks_ * static_cast<double>(bytes.error) / std::max(live_.value, 1.0))};
}

Estimate UsageSum::peak(std::int64_t sampled_frees) const {
  // Each free of a sampled block may begin a new reading. The highest of n stays below this bound 95% of the time.
  const double bound = std::sqrt(2 * std::log(20 * static_cast<double>(std::max<std::int64_t>(sampled_frees, 1))));
  return sampled_frees == 0 ? at_peak() : at_peak_.estimate(grain_bytes(), bound);
}

UsageSum sum_usage(const Process& process, MemoryKind kind) {
  UsageSum sum;
  for (const Usage& usage : process.usage) {
    if (usage.kind == kind) sum.add(usage);
  }
  return sum;
}

Estimate peak_of(const Process& process, MemoryKind kind) {
  return {process.facts.peaks[index_of(kind)].bytes, sum_usage(process, kind).peak(process.facts.sampled_frees).error};
}

}  // namespace memtrace::analysis
