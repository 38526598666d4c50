// The other ranks as a control. They run the same code, so one that departs from them is evidence.
#pragma once

#include "aggregator/analysis/leaks/process_growth.h"

namespace memtrace::analysis {

using GrowthByRank = std::map<int, SiteGrowth>;
using GrowthBySite = std::map<std::optional<std::size_t>, GrowthByRank>;

// Where most of the `judged` ranks run a line as much and hold far less, its growth is sure, and is judged sooner.
void weigh_against_other_ranks(GrowthBySite& growth, const Job& job, const Sites& sites,
                               const std::vector<int>& judged);

// Of ranks that rise alike: whether most show no leak. Among many ranks, some healthy one will happen to look like it.
bool is_chance(const GrowthByRank& alike);

}  // namespace memtrace::analysis
