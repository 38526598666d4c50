#include "aggregator/analysis/leaks/survival.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

// The survivors by time of birth, summed from the oldest on. Within a period they count as evenly spread.
class Births {
 public:
  explicit Births(std::span<const Survivors* const> rows) {
    std::vector<std::pair<double, double>> changes;  // of the pace
    for (const Survivors* row : rows) {
      const double pace = static_cast<double>(row->live) / (row->to_s - row->from_s);
      changes.insert(changes.end(), {{row->from_s, pace}, {row->to_s, -pace}});
    }
    std::ranges::sort(changes);
    Knot knot{changes.front().first, 0, 0};
    for (const auto& [time_s, change] : changes)
      knots_.push_back(knot = {time_s, knot.sum + knot.pace * (time_s - knot.time_s), knot.pace + change});
  }

  [[nodiscard]] double between(double from_s, double to_s) const { return before(to_s) - before(from_s); }

 private:
  struct Knot {
    double time_s;
    double sum;
    double pace;
  };

  [[nodiscard]] double before(double time_s) const {
    const auto next = std::ranges::upper_bound(knots_, time_s, {}, &Knot::time_s);
    if (next == knots_.begin()) return 0;
    return next[-1].sum + (next == knots_.end() ? 0 : next[-1].pace * (time_s - next[-1].time_s));
  }

  std::vector<Knot> knots_;
};

// What the periods from one of them on add up to.
struct Stretch {
  double from_s;
  std::size_t periods = 0;
  double variance = 0;
  double blocks = 0;
  double longest_gap_s = 0;
};

class SurvivalTest {
 public:
  // The rows are sorted, latest first.
  SurvivalTest(std::span<const Survivors* const> rows, const SurvivalRules& rules)
      : rows_(rows), rules_(rules), births_(rows) {
    double counted_s = rules.to_s;
    for (const Survivors* row : rows) {
      lifetime_s_ = std::max<double>(lifetime_s_, row->lifetime_s);
      counted_s = std::min<double>(counted_s, row->counted_s);
      last_birth_s_ = std::max<double>(last_birth_s_, row->to_s);
    }
    // A count is never quite fresh.
    const double stale_s = std::min((rules.to_s - rules.from_s) / kThresholds.counts_in_run, kThresholds.stalest_s);
    lull_s_ = std::max(counted_s, rules.held_until_s - stale_s) - lifetime_s_ - last_birth_s_;
    until_s_ = std::min({counted_s - lifetime_s_, last_birth_s_});
  }

  [[nodiscard]] std::optional<Survival> run() const {
    std::optional<Survival> found;
    std::optional<double> present_pace;
    Stretch stretch{until_s_};
    for (const Survivors* row : rows_) {
      if (row->from_s >= until_s_ || row->to_s <= rules_.from_s) continue;
      if (row->from_s < stretch.from_s) ++stretch.periods;
      stretch.longest_gap_s = std::max(stretch.longest_gap_s, stretch.from_s - row->to_s);
      stretch.from_s = std::max<double>(row->from_s, rules_.from_s);
      stretch.variance += row->live_variance;
      stretch.blocks += row->live_blocks;
      if (!passes(stretch)) continue;
      const double length_s = until_s_ - stretch.from_s;
      const double amount = births_.between(stretch.from_s, until_s_);
      found = {onset_of(stretch), until_s_, lifetime_s_, amount, error_of(stretch), stretch.blocks, amount / length_s};
      if (!present_pace && is_new(stretch) && length_s >= kThresholds.short_length_s(rules_.to_s - rules_.from_s))
        present_pace = births_.between(until_s_ - length_s / 2, until_s_) * 2 / length_s;
    }
    if (!found) return found;
    found->per_s = found->amount / (until_s_ - found->since_s);
    found->latest = births_.between((found->since_s + 3 * until_s_) / 4, until_s_);
    const double middle_s = (found->since_s + until_s_) / 2;
    const double pace = present_pace.value_or(births_.between(middle_s, until_s_) / (until_s_ - middle_s));
    if (pace > kThresholds.quickened * found->per_s) found->per_s = pace;
    return found;
  }

 private:
  static double error_of(const Stretch& stretch) { return 1.96 * std::sqrt(stretch.variance); }

  // Whether as long a time before it left far fewer.
  [[nodiscard]] bool is_new(const Stretch& stretch) const {
    const double earlier_s = 2 * stretch.from_s - until_s_;
    return earlier_s >= rules_.from_s &&
           2 * births_.between(earlier_s, stretch.from_s) <= births_.between(stretch.from_s, until_s_);
  }

  [[nodiscard]] bool passes(const Stretch& stretch) const {
    const double length_s = until_s_ - stretch.from_s;
    const double amount = births_.between(stretch.from_s, until_s_);
    if (stretch.periods < kThresholds.least_periods ||
        amount <= std::max(rules_.floor, kThresholds.least_errors * error_of(stretch)))
      return false;
    if (lull_s_ > std::max({length_s * kThresholds.longest_lull / kCells, lifetime_s_ / 4,
                            stretch.longest_gap_s * kThresholds.overdue_gap}))
      return false;
    std::array<double, 4> quarters{};
    for (std::size_t part = 0; part < quarters.size(); ++part) {
      const double from_s = stretch.from_s + length_s * static_cast<double>(part) / 4;
      quarters[part] = births_.between(from_s, from_s + length_s / 4);
    }
    // Any short piece of a curve that levels off is straight.
    const bool stands_out = 2 * length_s >= until_s_ - rules_.from_s || is_new(stretch);
    const bool has_slowed =
        births_.between(rules_.from_s, stretch.from_s) * length_s > 2 * amount * (stretch.from_s - rules_.from_s);
    const double samples = std::min(stretch.blocks, amount * amount / std::max(stretch.variance, 1.0));
    return stands_out && (!has_slowed || samples >= kThresholds.least_slowed_samples) &&
           std::ranges::min(quarters) * kThresholds.least_quarter_one_in >= amount &&
           quarters[2] + quarters[3] >= kThresholds.least_survivor_pace * (quarters[0] + quarters[1]);
  }

  // Within its first quarter, where the pace of the others would have begun.
  [[nodiscard]] double onset_of(const Stretch& stretch) const {
    const double quarter_s = (until_s_ - stretch.from_s) / 4;
    const double second_s = stretch.from_s + quarter_s;
    const double pace = births_.between(second_s, until_s_) / (3 * quarter_s);
    return second_s - std::min(quarter_s, births_.between(stretch.from_s, second_s) / pace);
  }

  std::span<const Survivors* const> rows_;
  SurvivalRules rules_;
  Births births_;
  double lifetime_s_ = 0;
  double last_birth_s_ = -std::numeric_limits<double>::infinity();
  double lull_s_ = 0;  // for which there could have been survivors, and are none
  double until_s_ = 0;
};

}  // namespace

std::optional<Survival> find_survival(std::span<const Survivors* const> rows, const SurvivalRules& rules) {
  std::vector<const Survivors*> sorted(rows.begin(), rows.end());
  std::erase_if(sorted, [](const Survivors* row) { return !(row->to_s - row->from_s > 1e-6) || row->live <= 0; });
  if (sorted.empty()) return std::nullopt;
  std::ranges::sort(sorted, std::greater(), [](const Survivors* row) -> double { return row->from_s; });
  return SurvivalTest(sorted, rules).run();
}

}  // namespace memtrace::analysis
