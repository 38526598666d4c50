// Keeps the verdict on leaks in step with a warning or a kill: a rank that was rising then is never called calm.
#pragma once

#include "aggregator/analysis/leaks/process_growth.h"

namespace memtrace::analysis {

// What grew most at the end, if the rank was then nearing its limit or was killed for its memory.
std::optional<SiteGrowth> last_rise_of(const Rank& rank, const Sites& sites, const LeakCriteria& criteria);

}  // namespace memtrace::analysis
