// Sums stacks by site: the line that the user would change.
#pragma once

#include "aggregator/analysis/estimate.h"
#include "aggregator/analysis/frame_roles.h"

namespace memtrace {

struct Site {
  MemoryKind kind = MemoryKind::heap;
  NamedFrame at;
  std::optional<NamedFrame> via;  // the last frame that was skipped
  std::string_view component;     // app, mpi, or the library that asked
  FrameId heaviest_stack = kRootFrame;
  std::vector<int> ranks;
  UsageSum usage;
};

// Largest first, by bytes at the peak or at the end. The sites refer to the job.
std::vector<Site> find_sites(const Job& job, const SiteRules& rules);

}  // namespace memtrace
