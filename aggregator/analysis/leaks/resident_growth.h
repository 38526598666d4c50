// Growth of resident memory that is not a leaked allocation, with its cause.
#pragma once

#include "aggregator/analysis/leaks/leaks.h"

namespace memtrace::analysis {

// Call once the sites' leaks are found. `judged` are the ranks that ran long enough, and `until_s` is the Timeline's.
void add_resident_growth(const Job& job, const Sites& sites, const LeakCriteria& criteria,
                         const std::vector<int>& judged, double until_s, Leaks& leaks);

}  // namespace memtrace::analysis
