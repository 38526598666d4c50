// Says a leak as the program would: in which region it grows, and as a framework's blocks where it is those.
#pragma once

#include "aggregator/analysis/leaks/leaks.h"

namespace memtrace::analysis {

// The regions that nearly all of the growth lies in, outermost first. Names that differ only in numbers count as one.
std::vector<std::string> region_of_growth(const Job& job, const GrowthByRank& ranks);

// Growing Views or tensors make the memory under them grow. That is one leak: theirs, with its forecast and holders.
void join_framework_leaks(std::vector<Leak>& leaks, const Sites& sites);

}  // namespace memtrace::analysis
