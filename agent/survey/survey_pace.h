// Decides when a process is surveyed, and how much time that may take. It has no clock of its own.
#pragma once

#include <cmath>
#include <cstdint>

namespace memtrace::agent {

// CPU time for one kind of work: a credit, and then an 8,000th of the run.
struct CpuAllowance {
  double credit_s;
  double spent_s = 0;

  [[nodiscard]] double left_s(double age_s) const { return credit_s + age_s / 8000 - spent_s; }
};

// Ranks are compared, so all choose the same moments: multiples of a power of two, by the calendar's clock.
// They are about two for each doubling of the run. A new high is surveyed besides.
class SurveyPace {
 public:
  // Ask at every reading. `level` is the process's anonymous memory.
  bool is_due(std::int64_t level, double age_s, double unix_s);
  void record(double cost_s) { allowance_.spent_s += cost_s; }

  // The age at the next of those moments.
  [[nodiscard]] double next_s() const { return next_s_; }

 private:
  CpuAllowance allowance_{0.015};
  double next_s_ = 0;
  double surveyed_s_ = 0;
  std::int64_t highest_ = 0;  // of those at surveys
  std::int64_t plateau_ = 0;
  double plateau_since_s_ = 0;
};

}  // namespace memtrace::agent
