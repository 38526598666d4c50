#include "aggregator/analysis/overview/resample.h"

#include <algorithm>

namespace memtrace::analysis {

Sample sample_at(const History& history, double time_s) {
  const auto after = std::ranges::upper_bound(history.samples, Moment(time_s), {}, &Sample::time_s);
  return after == history.samples.begin() ? Sample() : *(after - 1);
}

Bytes level_at(const Rank& rank, const Process& process, const History& history, double time_s) {
  const bool is_gone = &process != &rank.main() && process.facts.end.kind != EndKind::running &&
                       time_s > process.facts.end_s + history.step_s;
  return is_gone ? 0 : sample_at(history, time_s).min;
}

std::vector<std::optional<Bytes>> highest_in_cells(const History& history, const Grid& grid, double end_s) {
  std::vector<std::optional<Bytes>> cells(grid.cells);
  auto next = history.samples.begin();
  std::optional<Bytes> held;
  for (std::size_t cell = 0; cell < grid.cells && grid.edge_s(cell) <= end_s; ++cell) {
    cells[cell] = held;
    const bool is_last = cell + 1 == grid.cells;
    for (; next != history.samples.end() && (is_last || next->time_s < grid.edge_s(cell + 1)); ++next) {
      held = next->max;
      cells[cell] = std::max(cells[cell], held);
    }
  }
  return cells;
}

}  // namespace memtrace::analysis
