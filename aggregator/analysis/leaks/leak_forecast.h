// When each leak will run into a limit.
#pragma once

#include "aggregator/analysis/leaks/leaks.h"

namespace memtrace::analysis {

// Sets each forecast, and puts first the leak that would end the job soonest by itself.
void forecast_and_sort(std::vector<Leak>& leaks, const Job& job, const Overview& overview, const Sites& sites);

}  // namespace memtrace::analysis
