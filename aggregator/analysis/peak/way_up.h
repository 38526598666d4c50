// What a process was doing at its peak: its region, its call path, and what each call on that path had allocated.
#pragma once

#include "aggregator/analysis/peak/regions.h"
#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct WayUp {
  // What was held at the peak, and had been allocated in this call or its callees, but not in the next step's.
  struct Step {
    NamedFrame frame;
    Bytes bytes = 0;
    std::vector<Share> sites{};  // the largest few
  };

  int rank = 0;
  const Process* process = nullptr;
  const PeakCall* call = nullptr;
  RegionPath region{};
  // If the pages came long after they were asked for, `region` is where they came, and this is the call's.
  std::optional<RegionPath> asked_in{};
  std::vector<Step> steps{};  // outermost first
  Step elsewhere{};           // on other threads, or before the first step
};

// These give only `rank`, `process`, `call` and the regions, and null if nothing was allocated.
// The host's is of the rank's largest process, and of the kind of memory of which that had most.
std::optional<WayUp> host_peak_of(const Job& job, int rank);
// Of the process with most on devices: of its tensors or Views if it has any, as a cache hides when they peak.
std::optional<WayUp> device_peak_of(const Job& job, const Sites& sites);

void add_steps(const Job& job, const Sites& sites, WayUp& way);

}  // namespace memtrace::analysis
