#include "aggregator/analysis/sites/estimate.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace memtrace::analysis {
namespace {

std::int64_t whole(double value) { return value > 0 ? std::llround(std::min(value, 0x1p62)) : 0; }

// Each free of a sampled block may begin a new reading. The highest of n stays below this bound 95% of the time.
double highest_deviation(std::int64_t sampled_frees) {
  return std::sqrt(2 * std::log(20 * static_cast<double>(std::max<std::int64_t>(sampled_frees, 1))));
}

// How much of what it held at the peak has been replaced, before or since. A stack's few samples may all have been live
// then, and stand for blocks that come and go. So for those it is enough to have been freed.
double turnover(const Usage& usage) {
  const Bytes lasting = usage.at_peak_variance > 0 ? std::min(usage.at_peak, usage.live) : usage.at_peak;
  const auto others = static_cast<double>(usage.allocated - lasting);
  return std::clamp(others / std::max(static_cast<double>(usage.at_peak), 1.0), 0.0, 1.0);
}

}  // namespace

PeakMoment::PeakMoment(const Process& process) : process_(process) {
  if (process.facts.sampled_frees == 0) return;
  for (const Usage& usage : process.usage) noise_[index_of(usage.kind)] += usage.at_peak_variance * turnover(usage);
  for (double& noise : noise_) noise = highest_deviation(process.facts.sampled_frees) * std::sqrt(noise);
}

MomentDoubt PeakMoment::doubt_of(const Usage& usage) const {
  const double noise = noise_[index_of(usage.kind)];
  if (noise == 0) return {};
  Bytes highest = usage.live;
  if (const auto series = process_.series.find({Subject::stack, usage.kind, usage.stack});
      series != process_.series.end()) {
    for (const Sample& sample : series->second.samples) highest = std::max(highest, sample.max);
  }
  const double swing =
      std::max(static_cast<double>(usage.at_peak) * turnover(usage), static_cast<double>(highest - usage.at_peak));
  return {swing, noise, &process_};
}

void UsageSum::add(const Usage& usage, const MomentDoubt& doubt) {
  doubt_.swing += doubt.swing;
  if (doubt.swing > 0 && std::exchange(doubt_.process, doubt.process) != doubt.process) doubt_.noise += doubt.noise;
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
  doubt_.swing += other.doubt_.swing;
  doubt_.noise = std::max(doubt_.noise, other.doubt_.noise);  // as they are of the same processes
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
  return {noisy.value, whole(std::hypot(static_cast<double>(noisy.error), std::min(doubt_.swing, doubt_.noise)))};
}

Estimate UsageSum::peak(std::int64_t sampled_frees) const {
  return sampled_frees == 0 ? at_peak() : at_peak_.estimate(grain_bytes(), highest_deviation(sampled_frees));
}

Usage for_ranks(Usage usage, double ranks) {
  if (ranks == 1) return usage;
  // Their peaks are within 19% of the model's, and that is all that is known of them.
  constexpr double kUnlikeness = 0.19 / 1.96;
  const auto scale = [&]<typename Figure>(Figure& figure, double& variance) {
    variance = variance * ranks * ranks + std::pow(kUnlikeness * static_cast<double>(figure) * (ranks - 1), 2);
    figure = static_cast<Figure>(std::min(static_cast<double>(figure) * ranks, 0x1p62));
  };
  scale(usage.allocations, usage.allocations_variance);
  scale(usage.allocated, usage.allocated_variance);
  scale(usage.live, usage.live_variance);
  scale(usage.at_peak, usage.at_peak_variance);
  usage.live_blocks *= ranks;
  return usage;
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
