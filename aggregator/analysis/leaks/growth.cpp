#include "aggregator/analysis/leaks/growth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

namespace memtrace::analysis {
namespace {

using Levels = std::span<const double>;

constexpr std::size_t kStartUp = kCells / 8;
constexpr std::size_t kLongestTeardown = kCells / 4;
constexpr std::size_t kLongestLull = kCells / 10;  // of a steady leak, at the end
constexpr std::size_t kSameBurst = 4;              // rises this close belong together
constexpr double kRiseSteps = 50;                  // a rise counts from this part of the whole
constexpr std::size_t kWindows = 8;
constexpr std::size_t kLongestSpike = 5;

// Flattens every brief peak, such as the moment in which a vector holds both its old block and its new one.
Curve without_spikes(const Curve& curve) {
  Curve kept(curve.size(), -INFINITY);
  for (std::size_t first = 0; first < curve.size(); ++first) {
    const std::size_t end = std::min(first + kLongestSpike + 1, curve.size());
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
  const double least_part = after <= kLongestLull ? 1 / kRiseSteps : 0.25;
  const bool falls = *highest - levels.back() > least_part * (*highest - levels[kStartUp]);
  return after <= kLongestTeardown && falls ? levels.first(levels.size() - after) : levels;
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
    if (bursts.empty() || i - bursts.back().last > kSameBurst) bursts.push_back({i, i, 0});
    bursts.back().last = i;
    bursts.back().amount += envelope[i] - level;
    level = envelope[i];
  }
  return bursts;
}

// As a vector that doubles: each step is larger than the one before, and comes after a longer wait.
bool is_geometric(const std::vector<Burst>& bursts) {
  if (bursts.size() < 4) return false;
  const auto& [a, b, c] = std::tie(bursts.end()[-3], bursts.end()[-2], bursts.end()[-1]);
  const auto is_factor = [](double later, double earlier) { return later > 1.2 * earlier && later < 3.2 * earlier; };
  return is_factor(static_cast<double>(c.last - b.last), static_cast<double>(b.last - a.last)) &&
         is_factor(c.amount, b.amount) && b.amount > 0.9 * a.amount && c.last - c.first <= kSameBurst;
}

class Judge {
 public:
  Judge(Levels levels, const GrowthRules& rules)
      : levels_(levels), envelope_(lower_envelope(levels)), end_(levels.size() - 1), rules_(rules) {}

  // `least_pace` is how its last third must compare with its first: a cache that levels off slows down.
  [[nodiscard]] std::optional<Growth> steady_from(std::size_t from, double least_pace) const {
    if (!is_clean_from(from) || wanders_around(from)) return std::nullopt;
    // The last tooth of a saw rises as cleanly, but to no new height.
    if (levels_[end_] - std::ranges::max(levels_.subspan(kStartUp, from - kStartUp + 1)) < rise_from(from) / 2)
      return std::nullopt;
    const std::vector<Burst> bursts = bursts_in(envelope_, from, rise_from(from) / kRiseSteps);
    const std::size_t first = bursts.front().first - 1;
    const std::size_t covered = cells_in(bursts);
    // A fifth of the run, or of a long one two minutes.
    const auto long_enough = static_cast<std::size_t>(std::clamp(120 / rules_.cell_s, 8.0, kCells / 5.0));
    const std::size_t third = (end_ - first) / 3;
    if (covered < long_enough || covered * 2 < end_ - first || end_ - bursts.back().last > kLongestLull)
      return std::nullopt;
    if (rise_from(end_ - third) < least_pace * (envelope_[first + third] - envelope_[first])) return std::nullopt;
    const double slope = robust_slope(Levels(envelope_).subspan(first));
    return Growth{first, end_, rise_from(first), slope / rules_.cell_s, rise_from(first) > 3 * rules_.error};
  }

  [[nodiscard]] std::optional<Growth> in_bursts(bool only_geometric) const {
    if (!is_clean_from(kStartUp)) return std::nullopt;
    const double least = rise_from(kStartUp) / kRiseSteps;
    std::vector<Burst> bursts = bursts_in(envelope_, 0, least);
    const bool geometric = is_geometric(bursts);
    if (!geometric && only_geometric) return std::nullopt;
    if (!geometric) bursts = bursts_in(envelope_, kStartUp, least);
    if (bursts.size() < (geometric || rules_.never_freed ? 3 : 5)) return std::nullopt;
    const std::size_t first = bursts.front().first - 1;
    // One step with a few crumbs beside it is a phase.
    if (std::ranges::max(bursts, {}, &Burst::amount).amount > 0.8 * rise_from(first)) return std::nullopt;
    const std::size_t last = bursts.back().last;
    std::size_t longest_wait = 0;
    for (std::size_t i = std::max<std::size_t>(bursts.size(), 5) - 4; i < bursts.size(); ++i) {
      longest_wait = std::max(longest_wait, bursts[i].first - bursts[i - 1].last);
    }
    // The next burst need not have come yet, but it must not be long overdue.
    if (end_ - last > std::max(kLongestLull, longest_wait * 11 / 5) || last - first < kCells / 4) return std::nullopt;
    const std::size_t middle = (first + end_) / 2;
    const bool slows = rise_from(middle) < 0.3 * (envelope_[middle] - envelope_[first]);
    if (!geometric && (slows || cells_in(bursts) * 2 >= end_ - first)) return std::nullopt;
    const std::size_t base = bursts.front().last;
    const double slope = (envelope_[last] - envelope_[base]) / static_cast<double>(last - base);
    return Growth{first, end_, rise_from(first), slope / rules_.cell_s,
                  bursts.size() >= 5 && rise_from(first) > 3 * rules_.error};
  }

  // Under memory that comes and goes, the troughs must climb in a straight line, as a random walk's do not.
  [[nodiscard]] std::optional<Growth> under_noise() const {
    if (is_clean_from(kStartUp)) return std::nullopt;
    const std::size_t width = (levels_.size() - kStartUp) / kWindows;
    const std::size_t first = levels_.size() - width * kWindows;
    std::array<double, kWindows> troughs{};
    std::array<double, kWindows> cells{};
    for (std::size_t window = 0; window < kWindows; ++window) {
      const Levels part = levels_.subspan(first + window * width, width);
      const auto lowest = std::ranges::min_element(part);
      troughs[window] = *lowest;
      cells[window] = static_cast<double>(&*lowest - levels_.data());
    }
    const double rise = troughs.back() - troughs.front();
    const double slope = rise / (cells.back() - cells.front());
    const double crest = std::ranges::max(levels_.subspan(first, width));
    // Readings seldom meet the very bottom of a deep trough.
    const double leeway = 0.05 * rise + 0.04 * (crest - troughs.front());
    if (rise * kWindows / (kWindows - 1) <= rules_.floor || rise <= rules_.error) return std::nullopt;
    for (std::size_t window = 1; window < kWindows; ++window) {
      const double off = troughs[window] - troughs.front() - slope * (cells[window] - cells.front());
      if (troughs[window] <= troughs[window - 1] || std::abs(off) > leeway) return std::nullopt;
    }
    // Readings that beat against a regular saw move its troughs a little, and never its crests with them.
    if (std::ranges::max(levels_.last(width)) - crest < rise / 2 || rise < (crest - troughs.front()) / 4)
      return std::nullopt;
    return Growth{first, end_, rise, slope / rules_.cell_s, false};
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

  // It rises by enough, and hardly ever falls.
  [[nodiscard]] bool is_clean_from(std::size_t from) const {
    const Falls falls = falls_in(from, end_);
    const double rise = rise_from(from);
    const double lead = from == kStartUp ? 8.0 / 7 : 1;  // the floor is for the whole run
    return rise * lead > rules_.floor && rise > rules_.error && (falls.sum * 4 < rise || falls.deepest * 12 < rise);
  }

  // What drifted far down before that cell, not at one stroke, and still dips after it, may as well drift up.
  [[nodiscard]] bool wanders_around(std::size_t cell) const {
    const Falls before = falls_in(kStartUp, cell);
    const double rise = rise_from(cell);
    return (before.deepest - before.steepest) * 10 > rise && falls_in(cell, end_).sum * kRiseSteps > rise;
  }

  Levels levels_;
  Curve envelope_;
  std::size_t end_;
  const GrowthRules& rules_;
};

}  // namespace

std::optional<Growth> find_growth(const Curve& curve, const GrowthRules& rules) {
  const auto [lowest, highest] = std::ranges::minmax(curve);
  if (highest - lowest <= rules.floor) return std::nullopt;
  const Judge judge(without_teardown(curve), rules);
  // The second look is for a slow leak after a steep start.
  for (const auto& [from, least_pace] : {std::pair(kStartUp, 0.3), std::pair(kCells / 2, 0.6)}) {
    if (auto growth = judge.steady_from(from, least_pace)) return growth;
  }
  if (rules.only_steady) return std::nullopt;
  if (auto growth = judge.in_bursts(false)) return growth;
  const Curve calm = without_spikes(curve);
  if (auto growth = Judge(without_teardown(calm), rules).in_bursts(true)) return growth;
  return judge.under_noise();
}

bool shrinks_gradually(const Curve& curve, std::size_t first, std::size_t last) {
  const double fall = curve[first] - curve[last];
  int falling_quarters = 0;
  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    const auto cell = [&](std::size_t part) { return first + (last - first) * part / 4; };
    falling_quarters += curve[cell(quarter)] - curve[cell(quarter + 1)] > fall / 16 ? 1 : 0;
  }
  // Among many figures that only wander, some end lower than they began.
  double risen = 0;
  for (std::size_t cell = first; cell < last; ++cell) risen += std::max(0.0, curve[cell + 1] - curve[cell]);
  return fall > 2 * risen && falling_quarters >= 3;
}

void backdate_handovers(Curve& giver, Curve& taker, double least) {
  for (std::size_t cell = 1; cell < giver.size(); ++cell) {
    const double fall = giver[cell - 1] - giver[cell];
    if (fall < least) continue;
    // A cell has its least level, so the rise may show one later.
    for (std::size_t next = cell; next < std::min(cell + 2, taker.size()); ++next) {
      if (std::abs(taker[next] - taker[next - 1] - fall) > fall / 10) continue;
      for (double& level : std::span(giver).first(cell)) level -= fall;
      for (double& level : std::span(taker).first(next)) level += fall;
      break;
    }
  }
}

}  // namespace memtrace::analysis
