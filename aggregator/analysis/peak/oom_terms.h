// Says a death for want of memory as the program would: in which region, and by Views and tensors.
#pragma once

#include "aggregator/analysis/peak/oom.h"
#include "aggregator/analysis/peak/regions.h"

namespace memtrace::analysis {

// Puts a framework's blocks among the sites, in place of the memory under them.
void name_framework_blocks(const Job& job, const Sites& sites, Oom& oom);

// Null unless it ran out.
std::optional<RegionPath> region_of_death(const Job& job, const Oom& oom);

struct CacheRefusal {
  const FrameworkCache* cache;
  bool is_fragmentation;  // there was room for the block, but not in one piece

  [[nodiscard]] Bytes unused() const { return cache->refused_reserved - cache->refused_allocated; }
};
// The latest of a cache that has refused. The device may have had some memory `free` too.
CacheRefusal refusal_of(const FrameworkCache& cache, Bytes free = 0);
// Null unless the process died of one.
std::optional<CacheRefusal> fatal_cache_refusal(const Oom& oom);

}  // namespace memtrace::analysis
