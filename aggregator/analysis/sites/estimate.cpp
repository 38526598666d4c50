#include "aggregator/analysis/sites/estimate.h"

#include <algorithm>
#include <cmath>

namespace memtrace::analysis {
namespace {

std::int64_t whole(double value) { return value > 0 ? std::llround(std::min(value, 0x1p62)) : 0; }

// Each free of a sampled block may begin a new reading. The highest of n stays below this bound 95% of the time.
double highest_deviation(std::int64_t sampled_frees) {
  return std::sqrt(2 * std::log(20 * static_cast<double>(std::max<std::int64_t>(sampled_frees, 1))));
}

double changing_variance(const Usage& usage) {
  const auto others = static_cast<double>(usage.allocated - usage.at_peak);
  return usage.at_peak_variance * std::clamp(others / std::max(static_cast<double>(usage.at_peak), 1.0), 0.0, 1.0);
}

}  // namespace

PeakBias::PeakBias(const Process& process) {
  std::array<double, kMemoryKinds> variances{};
  for (const Usage& usage : process.usage) variances[index_of(usage.kind)] += changing_variance(usage);
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
    if (variances[kind] > 0 && process.facts.sampled_frees > 0)
      per_variance_[kind] = highest_deviation(process.facts.sampled_frees) / std::sqrt(variances[kind]);
  }
}

double PeakBias::most_of(const Usage& usage) const {
  return std::min(per_variance_[index_of(usage.kind)] * changing_variance(usage), static_cast<double>(usage.at_peak));
}

void UsageSum::add(const Usage& usage, double peak_bias) {
  peak_bias_ += peak_bias;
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
  peak_bias_ += other.peak_bias_;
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

Estimate UsageSum::at_peak() const {
  const Estimate noisy = at_peak_.estimate(grain_bytes());
  return {noisy.value, whole(std::hypot(static_cast<double>(noisy.error), peak_bias_))};
}

Estimate UsageSum::peak(std::int64_t sampled_frees) const {
  return sampled_frees == 0 ? at_peak() : at_peak_.estimate(grain_bytes(), highest_deviation(sampled_frees));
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
