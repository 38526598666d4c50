#include "aggregator/analysis/leaks/growth.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "aggregator/analysis/leaks/shapes.h"
#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

Basis basis_of(Shape shape) {
  constexpr std::array kBases{Basis::steady, Basis::steady, Basis::bursts, Basis::doubling, Basis::under_noise};
  return kBases[static_cast<std::size_t>(shape)];
}

// From what sampling, and blocks that are replaced, do to a healthy figure.
bool stands_out(const Evidence& evidence, const Curve& curve, const GrowthRules& rules) {
  const bool is_in_steps = evidence.bursts > 0;
  if (is_in_steps && evidence.rise < kThresholds.sure_errors * rules.error) return false;  // each may be one sample
  if (!rules.turns_over || evidence.shape == Shape::doubling || evidence.shape == Shape::under_noise) return true;
  if (is_in_steps && evidence.rise * kThresholds.replaced_steps_one_in < curve[evidence.last]) return false;
  const double lately = curve[evidence.last] - curve[evidence.last - (evidence.last - evidence.first) / 4];
  return lately >= std::max(rules.error, kThresholds.least_late_pace * evidence.rise / 4);
}

// The first evidence that is enough, given what else is known of the figure.
std::optional<Growth> decide(const std::vector<Evidence>& found, const Curve& curve, const GrowthRules& rules) {
  const auto counts = [&](const Rise& rise) { return rise.over_run > rules.floor && rise.seen > rules.error; };
  for (const Evidence& evidence : found) {
    if (!counts(evidence.tested) || (evidence.without_noise && counts(*evidence.without_noise))) continue;
    if (!stands_out(evidence, curve, rules)) continue;
    const bool has_few_bursts = evidence.bursts > 0 && evidence.bursts < kThresholds.sure_bursts;
    if (has_few_bursts && evidence.shape == Shape::bursts && !rules.never_freed) continue;
    const bool is_sure = evidence.shape != Shape::under_noise && !has_few_bursts &&
                         evidence.rise > kThresholds.sure_errors * rules.error;
    return Growth{evidence.first,           evidence.last,  evidence.rise, evidence.per_cell / rules.cell_s, is_sure,
                  basis_of(evidence.shape), evidence.bursts};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Growth> find_growth(const Curve& curve, const GrowthRules& rules) {
  const auto [lowest, highest] = std::ranges::minmax(curve);
  if (highest - lowest <= rules.floor) return std::nullopt;
  const auto steady = decide(steady_evidence(curve, rules.cell_s), curve, rules);
  return steady || rules.only_steady ? steady : decide(uneven_evidence(curve), curve, rules);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

bool shrinks_gradually(const Curve& curve, std::size_t first, std::size_t last) {
  const double fall = curve[first] - curve[last];
  int falling_quarters = 0;
  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    const auto cell = [&](std::size_t part) { return first + (last - first) * part / 4; };
    falling_quarters += curve[cell(quarter)] - curve[cell(quarter + 1)] > fall / kThresholds.quarter_one_in ? 1 : 0;
  }
  // Among many figures that only wander, some end lower than they began.
  double risen = 0;
  for (std::size_t cell = first; cell < last; ++cell) risen += std::max(0.0, curve[cell + 1] - curve[cell]);
  return fall > kThresholds.fall_over_rises * risen && falling_quarters >= kThresholds.falling_quarters;
}

void backdate_handovers(Curve& giver, Curve& taker, double least) {
  for (std::size_t cell = 1; cell < giver.size(); ++cell) {
    const double fall = giver[cell - 1] - giver[cell];
    if (fall < least) continue;
    // A cell has its least level, so the rise may show one later.
    for (std::size_t next = cell; next < std::min(cell + 2, taker.size()); ++next) {
      if (std::abs(taker[next] - taker[next - 1] - fall) > fall / kThresholds.handover_one_in) continue;
      for (double& level : std::span(giver).first(cell)) level -= fall;
      for (double& level : std::span(taker).first(next)) level += fall;
      break;
    }
  }
}

}  // namespace memtrace::analysis
