// Sums of sampled figures, with their errors.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

struct Estimate {
  std::int64_t value = 0;
  std::int64_t error = 0;  // half its 95% interval; 0 if it is exact
};

// A sampled process's peak is the highest of many noisy readings. So it reads high, and may be taken at another moment
// than the true one. A stack whose level moves is then off by as much as it moves, up to the noise that chose the
// moment.
struct MomentDoubt {
  double swing = 0;
  double noise = 0;
  const Process* process = nullptr;
};

class PeakMoment {
 public:
  explicit PeakMoment(const Process& process);
  [[nodiscard]] MomentDoubt doubt_of(const Usage& usage) const;

 private:
  const Process& process_;
  std::array<double, kMemoryKinds> noise_{};
};

class UsageSum {
 public:
  void add(const Usage& usage, const MomentDoubt& doubt = {});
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
  MomentDoubt doubt_;  // unlike sampling errors, these do not cancel over stacks or ranks
  double live_blocks_ = 0;
};

// What a model is taken to have together with its outlines, if they are that many in all.
Usage for_ranks(Usage usage, double ranks);

UsageSum sum_usage(const Process& process, MemoryKind kind);
Estimate peak_of(const Process& process, MemoryKind kind);

}  // namespace memtrace::analysis
