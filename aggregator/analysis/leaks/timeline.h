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
  [[nodiscard]] std::size_t cell_at(double time_s) const;
  [[nodiscard]] double start_of(std::size_t cell) const { return edges_s_[cell]; }
  // Of growth that was found in that curve.
  [[nodiscard]] Grounds grounds_of(const Growth& growth, const Curve& curve) const;
  // Its last part, in as many cells.
  [[nodiscard]] Timeline since(double time_s) const;

 private:
  void divide();

  std::vector<Pause> spans_;  // those that are judged
  double length_s_ = 0;
  bool follows_a_pause_ = false;
  std::vector<double> edges_s_;  // of the cells
};

// How far its greatest since then lies above what it was then.
double rise_since(const History& history, double time_s);

}  // namespace memtrace::analysis
