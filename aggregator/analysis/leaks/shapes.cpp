#include "aggregator/analysis/leaks/shapes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

using Levels = std::span<const double>;

// Flattens every brief peak, such as the moment in which a vector holds both its old block and its new one.
Curve without_spikes(const Curve& curve) {
  Curve kept(curve.size(), -INFINITY);
  for (std::size_t first = 0; first < curve.size(); ++first) {
    const std::size_t end = std::min(first + kThresholds.longest_spike + 1, curve.size());
    const double lowest = std::ranges::min(Levels(curve).subspan(first, end - first));
    for (std::size_t cell = first; cell < end; ++cell) kept[cell] = std::max(kept[cell], lowest);
  }
  return kept;
}

// Memory that is freed as the program ends has leaked all the same.
Levels without_teardown(Levels levels) {
  const auto highest = std::max_element(levels.rbegin(), levels.rend());
  const auto after = static_cast<std::size_t>(highest - levels.rbegin());
  // The last reading may meet a teardown that has only begun.
  const double least_part =
      after <= kThresholds.longest_lull ? 1 / kThresholds.step_one_in : kThresholds.least_teardown;
  const bool falls = *highest - levels.back() > least_part * (*highest - levels[kThresholds.start_up]);
  if (after > kThresholds.longest_teardown || !falls) return levels;
  // Until a fall at one stroke, it had only stopped rising.
  for (std::size_t cell = levels.size() - after; cell < levels.size(); ++cell) {
    if (2 * (levels[cell - 1] - levels[cell]) > *highest - levels.back()) return levels.first(cell);
  }
  return levels.first(levels.size() - after);
}

// At each moment, the memory that is never given back.
Curve lower_envelope(Levels levels) {
  Curve envelope(levels.begin(), levels.end());
  for (std::size_t i = envelope.size() - 1; i-- > 0;) envelope[i] = std::min(envelope[i], envelope[i + 1]);
  return envelope;
}

// Theil and Sen's: the median of the slopes between pairs.
double robust_slope(Levels levels) {
  const std::size_t stride = levels.size() / 32 + 1;
  std::vector<double> slopes;
  for (std::size_t i = 0; i < levels.size(); i += stride) {
    for (std::size_t j = i + stride; j < levels.size(); j += stride)
      slopes.push_back((levels[j] - levels[i]) / static_cast<double>(j - i));
  }
  const auto middle = slopes.begin() + std::ssize(slopes) / 2;
  std::ranges::nth_element(slopes, middle);
  return *middle;
}

struct Burst {
  std::size_t first;
  std::size_t last;
  double amount;
};

std::vector<Burst> bursts_in(Levels envelope, std::size_t from, double least) {
  std::vector<Burst> bursts;
  double level = envelope[from];
  for (std::size_t i = from + 1; i < envelope.size(); ++i) {
    if (envelope[i] - level < least) continue;
    if (bursts.empty() || i - bursts.back().last > kThresholds.same_burst) bursts.push_back({i, i, 0});
    bursts.back().last = i;
    bursts.back().amount += envelope[i] - level;
    level = envelope[i];
  }
  return bursts;
}

// As a vector that doubles: each step is larger than the one before, and comes after a longer wait.
bool is_geometric(const std::vector<Burst>& bursts) {
  if (bursts.size() < kThresholds.least_doublings) return false;
  const auto& [a, b, c] = std::tie(bursts.end()[-3], bursts.end()[-2], bursts.end()[-1]);
  const auto is_factor = [](double later, double earlier) {
    return later > kThresholds.least_factor * earlier && later < kThresholds.most_factor * earlier;
  };
  return is_factor(static_cast<double>(c.last - b.last), static_cast<double>(b.last - a.last)) &&
         is_factor(c.amount, b.amount) && b.amount > kThresholds.least_earlier_factor * a.amount &&
         c.last - c.first <= kThresholds.same_burst;
}

class ShapeTests {
 public:
  explicit ShapeTests(Levels levels) : levels_(levels), envelope_(lower_envelope(levels)), end_(levels.size() - 1) {}

  [[nodiscard]] std::optional<Evidence> steady(Shape shape, double cell_s) const {
    const std::size_t from = shape == Shape::steady ? kThresholds.start_up : kThresholds.late_start;
    const double least_pace = shape == Shape::steady ? kThresholds.least_pace : kThresholds.least_late_pace;
    const auto tested = clean_rise_from(from);
    if (!tested || wanders_around(from)) return std::nullopt;
    // The last tooth of a saw rises as cleanly, but to no new height.
    if (levels_[end_] - std::ranges::max(levels_.subspan(kThresholds.start_up, from - kThresholds.start_up + 1)) <
        rise_from(from) / kThresholds.new_height_one_in)
      return std::nullopt;
    const std::vector<Burst> bursts = bursts_in(envelope_, from, rise_from(from) / kThresholds.step_one_in);
    const std::size_t first = bursts.front().first - 1;
    const std::size_t covered = cells_in(bursts);
    const auto long_enough = static_cast<std::size_t>(
        std::clamp(kThresholds.long_enough_s / cell_s, kThresholds.least_length, kThresholds.long_enough));
    const std::size_t third = (end_ - first) / 3;
    if (covered < long_enough || covered * kThresholds.rising_cells_one_in < end_ - first ||
        end_ - bursts.back().last > kThresholds.longest_lull)
      return std::nullopt;
    if (rise_from(end_ - third) < least_pace * (envelope_[first + third] - envelope_[first])) return std::nullopt;
    const double slope = robust_slope(Levels(envelope_).subspan(first));
    return Evidence{shape, *tested, first, end_, rise_from(first), slope};
  }

  [[nodiscard]] std::optional<Evidence> in_bursts() const {
    const auto tested = clean_rise_from(kThresholds.start_up);
    if (!tested) return std::nullopt;
    const double least = rise_from(kThresholds.start_up) / kThresholds.step_one_in;
    std::vector<Burst> bursts = bursts_in(envelope_, 0, least);
    const bool geometric = is_geometric(bursts) &&
                           bursts.back().amount * kThresholds.last_doubling_one_in > rise_from(kThresholds.start_up);
    if (!geometric) bursts = bursts_in(envelope_, kThresholds.start_up, least);
    if (bursts.size() < kThresholds.least_bursts) return std::nullopt;
    const std::size_t first = bursts.front().first - 1;
    // One step with a few crumbs beside it is a phase.
    if (std::ranges::max(bursts, {}, &Burst::amount).amount > kThresholds.largest_burst * rise_from(first))
      return std::nullopt;
    const std::size_t last = bursts.back().last;
    std::size_t longest_wait = 0;
    for (std::size_t i = std::max(bursts.size(), kThresholds.recent_waits + 1) - kThresholds.recent_waits;
         i < bursts.size(); ++i) {
      longest_wait = std::max(longest_wait, bursts[i].first - bursts[i - 1].last);
    }
    // The next burst need not have come yet, but it must not be long overdue.
    if (end_ - last > std::max(kThresholds.longest_lull, longest_wait * kThresholds.overdue_percent / 100) ||
        last - first < kThresholds.least_span)
      return std::nullopt;
    const std::size_t middle = (first + end_) / 2;
    const double least_pace =
        bursts.size() > kThresholds.sure_bursts ? kThresholds.least_late_pace : kThresholds.least_pace;
    const bool slows = rise_from(middle) < least_pace * (envelope_[middle] - envelope_[first]);
    // A curve that levels off is one long burst, and then crumbs.
    const auto is_long = [&](const Burst& burst) {
      return (burst.last - burst.first) * kThresholds.longest_burst_one_in > end_ - first;
    };
    if (!geometric && (slows || std::ranges::any_of(bursts, is_long) ||
                       cells_in(bursts) * kThresholds.rising_cells_one_in >= end_ - first))
      return std::nullopt;
    const std::size_t base = bursts.front().last;
    const double slope = (envelope_[last] - envelope_[base]) / static_cast<double>(last - base);
    return Evidence{
        geometric ? Shape::doubling : Shape::bursts, *tested, first, end_, rise_from(first), slope, bursts.size()};
  }

  // Under memory that comes and goes, the troughs must climb in a straight line, as a random walk's do not.
  [[nodiscard]] std::optional<Evidence> under_noise() const {
    const std::size_t width = (levels_.size() - kThresholds.start_up) / kThresholds.windows;
    const std::size_t first = levels_.size() - width * kThresholds.windows;
    std::array<double, kThresholds.windows> troughs{};
    std::array<double, kThresholds.windows> cells{};
    for (std::size_t window = 0; window < kThresholds.windows; ++window) {
      const Levels part = levels_.subspan(first + window * width, width);
      const auto lowest = std::ranges::min_element(part);
      troughs[window] = *lowest;
      cells[window] = static_cast<double>(&*lowest - levels_.data());
    }
    const double rise = troughs.back() - troughs.front();
    const double slope = rise / (cells.back() - cells.front());
    const double crest = std::ranges::max(levels_.subspan(first, width));
    // Readings seldom meet the very bottom of a deep trough.
    const double leeway = kThresholds.leeway_of_rise * rise + kThresholds.leeway_of_depth * (crest - troughs.front());
    for (std::size_t window = 1; window < kThresholds.windows; ++window) {
      const double off = troughs[window] - troughs.front() - slope * (cells[window] - cells.front());
      if (troughs[window] <= troughs[window - 1] || std::abs(off) > leeway) return std::nullopt;
    }
    // Readings that beat against a regular saw move its troughs a little, and never its crests with them.
    if (std::ranges::max(levels_.last(width)) - crest < rise / kThresholds.crests_one_in ||
        rise < (crest - troughs.front()) / kThresholds.deepest_noise)
      return std::nullopt;
    const Rise tested{rise, rise * kThresholds.windows / (kThresholds.windows - 1)};
    return Evidence{Shape::under_noise, tested, first, end_, rise, slope, 0, clean_rise_from(kThresholds.start_up)};
  }

 private:
  [[nodiscard]] double rise_from(std::size_t cell) const { return envelope_[end_] - envelope_[cell]; }

  static std::size_t cells_in(const std::vector<Burst>& bursts) {
    std::size_t cells = 0;
    for (const Burst& burst : bursts) cells += burst.last - burst.first + 1;
    return cells;
  }

  struct Falls {
    double sum = 0;
    double steepest = 0;  // from one cell to the next
    double deepest = 0;   // to any later cell
  };

  [[nodiscard]] Falls falls_in(std::size_t first, std::size_t last) const {
    Falls falls;
    for (std::size_t i = first; i < last; ++i) {
      const double fall = std::max(0.0, levels_[i] - levels_[i + 1]);
      falls.sum += fall;
      falls.steepest = std::max(falls.steepest, fall);
      falls.deepest = std::max(falls.deepest, levels_[i] - envelope_[i]);
    }
    return falls;
  }

  // Null unless it hardly ever falls.
  [[nodiscard]] std::optional<Rise> clean_rise_from(std::size_t from) const {
    const Falls falls = falls_in(from, end_);
    const double rise = rise_from(from);
    if (falls.sum * kThresholds.all_falls_one_in >= rise && falls.deepest * kThresholds.deepest_fall_one_in >= rise)
      return std::nullopt;
    const double lead =
        from == kThresholds.start_up ? static_cast<double>(kCells) / (kCells - kThresholds.start_up) : 1;
    return Rise{rise, rise * lead};
  }

  // What drifted far down before that cell, not at one stroke, and still dips after it, may as well drift up.
  [[nodiscard]] bool wanders_around(std::size_t cell) const {
    const Falls before = falls_in(kThresholds.start_up, cell);
    const double rise = rise_from(cell);
    return (before.deepest - before.steepest) * kThresholds.earlier_drift_one_in > rise &&
           falls_in(cell, end_).sum * kThresholds.step_one_in > rise;
  }

  Levels levels_;
  Curve envelope_;
  std::size_t end_;
};

std::vector<Evidence> found_among(std::initializer_list<std::optional<Evidence>> results) {
  std::vector<Evidence> found;
  for (const auto& result : results) {
    if (result) found.push_back(*result);
  }
  return found;
}

}  // namespace

std::vector<Evidence> steady_evidence(const Curve& curve, double cell_s) {
  const ShapeTests tests(without_teardown(curve));
  return found_among({tests.steady(Shape::steady, cell_s), tests.steady(Shape::steady_after_steep_start, cell_s)});
}

std::vector<Evidence> uneven_evidence(const Curve& curve) {
  const ShapeTests tests(without_teardown(curve));
  const Curve calm = without_spikes(curve);
  auto doubling = ShapeTests(without_teardown(calm)).in_bursts();
  if (doubling && doubling->shape != Shape::doubling) doubling.reset();
  return found_among({tests.in_bursts(), doubling, tests.under_noise()});
}

}  // namespace memtrace::analysis
