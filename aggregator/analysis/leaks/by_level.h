// Judges a site by the level of what it holds. That sees what ages cannot: a block that is reallocated ever larger,
// a queue that lengthens, and every leak in a file that has no ages.
#pragma once

#include "aggregator/analysis/leaks/site_parts.h"

namespace memtrace::analysis {

// Over the whole run. A rise that falls short is returned too, as it may join a leak on other ranks.
std::optional<SiteGrowth> judge_by_level(const SiteParts& all, const std::vector<Part>& parts);

// The parts of many sites, none of which grows enough.
std::optional<SiteGrowth> judge_spread(const SiteParts& all, const Parts& parts);

// Since one of its stacks lately began to reach new heights.
std::optional<SiteGrowth> judge_by_climbs(const SiteParts& all, std::size_t site);

}  // namespace memtrace::analysis
