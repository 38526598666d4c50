// Judges a site by the survivors of its stacks.
#pragma once

#include "aggregator/analysis/leaks/site_parts.h"

namespace memtrace::analysis {

std::optional<SiteGrowth> judge_by_ages(const SiteParts& all, std::size_t site);

}  // namespace memtrace::analysis
