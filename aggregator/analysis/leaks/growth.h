// Judges whether one figure keeps growing. It decides by the size and shape of the effect, not by a p-value:
// the series are autocorrelated, and a job has millions.
#pragma once

#include <optional>

#include "aggregator/analysis/leaks/curve.h"
#include "aggregator/analysis/leaks/grounds.h"

namespace memtrace::analysis {

struct GrowthRules {
  double cell_s = 1;
  double floor = 0;          // it must rise by more than this
  double error = 0;          // and by more than its sampling error
  bool never_freed = false;  // then a few bursts cannot be phases of different size
  bool only_steady = false;
  bool turns_over = false;  // its blocks are replaced, so it may wander, or near a balance
};

struct Growth {
  std::size_t first;  // the cells in which it was seen
  std::size_t last;
  double rise;
  double per_s;
  bool is_sure;
  Basis basis = Basis::steady;
  std::size_t bursts = 0;

  [[nodiscard]] double change_in(const Curve& curve) const { return curve[last] - curve[first]; }
};

double median(std::vector<double> values);

std::optional<Growth> find_growth(const Curve& curve, const GrowthRules& rules);

// Whether it falls little by little over those cells, rather than at one stroke.
bool shrinks_gradually(const Curve& curve, std::size_t first, std::size_t last);

// Where `giver` falls by `least` or more at one stroke and `taker` rises as much, makes that the taker's from the
// start.
void backdate_handovers(Curve& giver, Curve& taker, double least);

}  // namespace memtrace::analysis
