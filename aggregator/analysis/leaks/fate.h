// What became of growth. A history that fills is freed while the program goes on working; a leak is kept, or freed
// only on the way out.
#pragma once

#include "aggregator/analysis/leaks/timeline.h"

namespace memtrace::analysis {

// The least level while it grew.
double base_of(const Timeline& timeline, const Curve& level, const Grounds& grounds);

// When half of the rise was gone for the first time. Null if that was not within the timeline.
std::optional<double> release_of(const Timeline& timeline, const Curve& level, const Grounds& grounds, double rise);

// In how many steps it rose, or 0 if there were many.
int steps_of(const Timeline& timeline, const Curve& level, const Grounds& grounds, double rise);

// Whether readings of the process's `total` show a rise after the release. They may miss a brief one.
bool has_risen_since_release(const Timeline& timeline, const History& total, const Grounds& grounds, double floor);

// Of growth whose steps and release are known.
bool was_a_history(const Timeline& timeline, const Curve& level, const Grounds& grounds, bool went_on_working,
                   double floor);

}  // namespace memtrace::analysis
