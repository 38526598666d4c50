// The part of a process's life in which it is judged for leaks: after MPI_Init, before MPI_Finalize or the job's
// first failure, and not paused.
#pragma once

#include "aggregator/analysis/leaks/growth.h"
#include "aggregator/model/job.h"

namespace memtrace::analysis {

class Timeline {
 public:
  // `until_s` is when the job began to fall apart.
  Timeline(const Rank& rank, const Process& process, double until_s);

  [[nodiscard]] double length_s() const { return length_s_; }
  [[nodiscard]] double cell_s() const { return length_s_ / kCells; }
  [[nodiscard]] double from_s() const { return spans_.front().from_s; }
  [[nodiscard]] double to_s() const { return spans_.back().to_s; }
  [[nodiscard]] bool follows_a_pause() const { return follows_a_pause_; }

  // Only if its length is above 0.
  [[nodiscard]] Curve curve_of(const History& history) const;

 private:
  std::vector<Pause> spans_;  // those that are judged
  double length_s_ = 0;
  bool follows_a_pause_ = false;
  std::vector<double> edges_s_;  // of the cells
};

}  // namespace memtrace::analysis
