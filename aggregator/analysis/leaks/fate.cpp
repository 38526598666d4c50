#include "aggregator/analysis/leaks/fate.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

// A sample's own least and greatest do not count against each other, as either may have come first.
double greatest_rise(const History& history, double from_s, double to_s) {
  double least = INFINITY;
  double rise = 0;
  for (const Sample& sample : history.samples) {
    if (sample.time_s >= to_s) break;
    if (sample.time_s > from_s) rise = std::max(rise, static_cast<double>(sample.max) - least);
    const auto level = static_cast<double>(sample.min);
    least = sample.time_s > from_s ? std::min(least, level) : level;
  }
  return rise;
}

}  // namespace

double base_of(const Timeline& timeline, const Curve& level, const Grounds& grounds) {
  const std::size_t first = timeline.cell_at(grounds.since_s);
  const std::size_t end = std::max(first + 1, timeline.cell_at(grounds.until_s));
  return std::ranges::min(std::span(level).subspan(first, end - first));
}

std::optional<double> release_of(const Timeline& timeline, const Curve& level, const Grounds& grounds, double rise) {
  const double half = base_of(timeline, level, grounds) + rise / 2;
  const std::size_t top = timeline.cell_at(grounds.until_s);
  for (std::size_t cell = top; cell < kCells; ++cell) {
    // The cell in which it stopped may be low for what it held before.
    if (level[cell] < half && (cell > top || (cell > 0 && level[cell - 1] >= half)))
      return std::max(grounds.until_s, timeline.start_of(cell));
  }
  return std::nullopt;
}

int steps_of(const Timeline& timeline, const Curve& level, const Grounds& grounds, double rise) {
  const std::size_t first = timeline.cell_at(grounds.since_s);
  const std::size_t last = timeline.cell_at(grounds.until_s);
  int steps = 0;
  double high = level[first];
  for (std::size_t cell = first + 1; cell <= last; ++cell) {
    if (level[cell] - high < rise / kCells / 2) continue;
    high = level[cell];
    ++steps;
  }
  // Steps that follow one another cell by cell cannot be counted.
  return steps <= kThresholds.few_steps && 2 * static_cast<std::size_t>(steps) <= last - first ? steps : 0;
}

bool has_risen_since_release(const Timeline& timeline, const History& total, const Grounds& grounds, double floor) {
  const std::size_t freed = timeline.cell_at(grounds.released_s + timeline.cell_s() / 2);
  return greatest_rise(total, timeline.start_of(freed + 1), timeline.to_s()) > floor;
}

bool was_a_history(const Timeline& timeline, const Curve& level, const Grounds& grounds, bool went_on_working,
                   double floor) {
  const std::size_t freed = timeline.cell_at(grounds.released_s + timeline.cell_s() / 2);
  double least = level[freed];
  for (std::size_t cell = freed; cell < kCells; ++cell) {
    least = std::min(least, level[cell]);
    if (level[cell] - least > floor) return true;  // it fills again
  }
  const std::size_t left = kCells - freed;
  const bool has_few_steps = grounds.steps > 0 && grounds.basis != Basis::doubling;
  if (has_few_steps && std::cmp_less(grounds.steps, kThresholds.sure_bursts)) return true;
  const int signs = static_cast<int>(has_few_steps) + static_cast<int>(left > kThresholds.longest_lull) +
                    static_cast<int>(went_on_working);
  return signs >= 2 || left > kThresholds.longest_teardown;
}

}  // namespace memtrace::analysis
