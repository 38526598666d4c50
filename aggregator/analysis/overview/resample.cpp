#include "aggregator/analysis/overview/resample.h"

#include <algorithm>

#include "share/lib/profile/gauge_names.h"

namespace memtrace::analysis {

std::size_t Grid::cell_at(double time_s) const {
  const double place = time_s / duration_s * static_cast<double>(cells);
  return place > 0 ? static_cast<std::size_t>(std::min(place, static_cast<double>(cells - 1))) : 0;
}

Sample sample_at(const History& history, double time_s) {
  const auto after = std::ranges::upper_bound(history.samples, Moment(time_s), {}, &Sample::time_s);
  return after == history.samples.begin() ? Sample() : *(after - 1);
}

Bytes level_at(const Rank& rank, const Process& process, const History& history, double time_s) {
  const bool is_gone = &process != &rank.main() && process.facts.end.kind != EndKind::running &&
                       time_s > process.facts.end_s + history.step_s;
  return is_gone ? 0 : sample_at(history, time_s).min;
}

double before_teardown_s(const History& history, double earliest_s, double end_s) {
  constexpr Bytes kNoiseOneIn = 100;
  auto later = std::ranges::upper_bound(history.samples, Moment(end_s), {}, &Sample::time_s);
  double moment_s = end_s;
  for (Bytes most = sample_at(history, end_s).min;
       later - history.samples.begin() > 1 && (--later)->time_s > earliest_s;) {
    const Bytes level = later[-1].min;
    if (level < most - most / kNoiseOneIn) break;
    if (level > most + most / kNoiseOneIn)
      std::tie(most, moment_s) = std::pair(level, later->time_s - history.step_s / 2);
  }
  return moment_s;
}

std::vector<std::optional<double>> gauge_in_cells(const Reading& reading, const Grid& grid) {
  std::vector<std::optional<double>> cells(grid.cells);
  std::vector<double> seconds(grid.cells);
  const bool is_size = reading.gauge.unit == gauge::kInBytes;
  for (auto sample = reading.samples.begin(); sample != reading.samples.end(); ++sample) {
    const double from_s = sample == reading.samples.begin() ? reading.gauge.from_s : sample->time_s;
    const double to_s = sample + 1 == reading.samples.end() ? reading.gauge.to_s : sample[1].time_s;
    for (std::size_t cell = grid.cell_at(from_s); cell <= grid.cell_at(to_s); ++cell) {
      const double held_s = std::max(1e-9, std::min(to_s, grid.edge_s(cell + 1)) - std::max(from_s, grid.edge_s(cell)));
      const double so_far = cells[cell].value_or(0);
      seconds[cell] += held_s;
      cells[cell] = is_size ? std::max(so_far, sample->max) : so_far + (sample->mean - so_far) * held_s / seconds[cell];
    }
  }
  return cells;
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
