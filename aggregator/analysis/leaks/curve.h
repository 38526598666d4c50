// One figure over time, as the tests of growth see it.
#pragma once

#include <vector>

namespace memtrace::analysis {

// The least that the figure was in each of kCells equal stretches of time.
using Curve = std::vector<double>;
constexpr std::size_t kCells = 128;

}  // namespace memtrace::analysis
