// Reads histories, whose steps differ from rank to rank, at common times.
#pragma once

#include "aggregator/analysis/overview/telemetry.h"

namespace memtrace::analysis {

// Equal cells from 0 to the end of the job.
struct Grid {
  double duration_s;
  std::size_t cells;

  [[nodiscard]] double edge_s(std::size_t index) const {
    return duration_s * static_cast<double>(index) / static_cast<double>(cells);
  }
  // The nearest, for a time outside it.
  [[nodiscard]] std::size_t cell_at(double time_s) const;
};

// The sample that holds at that time. All zero before the first.
Sample sample_at(const History& history, double time_s);

// The least that a process's figure was around that time. A child holds nothing once it has ended. The main process
// keeps its last level, since ranks never end at quite the same moment.
Bytes level_at(const Rank& rank, const Process& process, const History& history, double time_s);

// When a figure last held most before the fall that it ends with at `end_s`, or `end_s` if it ends with none. A fall
// that was over by `earliest_s` is part of the work.
double before_teardown_s(const History& history, double earliest_s, double end_s);

// The mean of a gauge in each cell, weighted by time, or of a size the most. Null outside its readings.
std::vector<std::optional<double>> gauge_in_cells(const Reading& reading, const Grid& grid);

// The most that the figure was in each cell; null before its first sample and after `end_s`.
std::vector<std::optional<Bytes>> highest_in_cells(const History& history, const Grid& grid, double end_s);

}  // namespace memtrace::analysis
