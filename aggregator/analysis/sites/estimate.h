// Sums of sampled figures, with their errors.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

struct Estimate {
  std::int64_t value = 0;
  std::int64_t error = 0;  // half its 95% interval; 0 if it is exact
};

// A process's peak is the highest of many noisy readings, so it reads high. That falls on the stacks whose blocks are
// replaced, by their part in the noise. Unlike the noise itself, it does not cancel over stacks or ranks.
class PeakBias {
 public:
  explicit PeakBias(const Process& process);
  [[nodiscard]] double most_of(const Usage& usage) const;

 private:
  std::array<double, kMemoryKinds> per_variance_{};
};

class UsageSum {
 public:
  void add(const Usage& usage, double peak_bias = 0);
  void add(const UsageSum& other);

  [[nodiscard]] Estimate allocations() const { return allocations_.estimate(grain_blocks()); }
  [[nodiscard]] Estimate allocated() const { return allocated_.estimate(grain_bytes()); }
  [[nodiscard]] Estimate live() const { return live_.estimate(grain_bytes()); }
  [[nodiscard]] Estimate live_blocks() const;
  [[nodiscard]] Estimate at_peak() const;

  // The same as `at_peak`, for all the stacks of one process.
  [[nodiscard]] Estimate peak(std::int64_t sampled_frees) const;

 private:
  struct Sum {
    double value = 0;
    double variance = 0;

    void operator+=(const Sum& other) {
      value += other.value;
      variance += other.variance;
    }
    [[nodiscard]] Estimate estimate(double grain, double deviations = 1.96) const;
  };

  // What one sampled block stands for. A sum of few samples, or none, is uncertain by about that much.
  [[nodiscard]] double grain_bytes() const { return allocated_.variance / std::max(allocated_.value, 1.0); }
  [[nodiscard]] double grain_blocks() const { return allocations_.variance / std::max(allocations_.value, 1.0); }

  Sum allocations_;
  Sum allocated_;
  Sum live_;
  Sum at_peak_;
  double peak_bias_ = 0;
  double live_blocks_ = 0;
};

UsageSum sum_usage(const Process& process, MemoryKind kind);
Estimate peak_of(const Process& process, MemoryKind kind);

}  // namespace memtrace::analysis
