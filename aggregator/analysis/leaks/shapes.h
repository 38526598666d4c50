// Tests a curve for each shape that a leak has. A test only describes what it finds: growth.cpp decides.
#pragma once

#include <cstdint>
#include <optional>

#include "aggregator/analysis/leaks/curve.h"

namespace memtrace::analysis {

enum class Shape : std::uint8_t { steady, steady_after_steep_start, bursts, doubling, under_noise };

// How far a curve rose over the stretch that was tested, and what that would come to over the whole run.
struct Rise {
  double seen = 0;
  double over_run = 0;
};

struct Evidence {
  Shape shape;
  Rise tested;
  std::size_t first;  // the cells in which it grew
  std::size_t last;
  double rise;  // over those
  double per_cell;
  std::size_t bursts = 0;
  std::optional<Rise> without_noise{};  // of a curve that hardly ever falls, and so has no noise to look under
};

// For each test that the curve passes, the plainest shape first.
std::vector<Evidence> steady_evidence(const Curve& curve, double cell_s);
std::vector<Evidence> uneven_evidence(const Curve& curve);

}  // namespace memtrace::analysis
