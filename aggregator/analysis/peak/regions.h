// A job's regions, and which of them were open at a moment.
#pragma once

#include "aggregator/analysis/sites/estimate.h"

namespace memtrace::analysis {

// The names, outermost first. They belong to the job.
using RegionPath = std::vector<std::string_view>;
RegionPath path_of(const Region& region);

// Null if the band names none of the process's, as it may in a damaged file.
const Region* region_of(const Process& process, const RegionBand& band);

// One path, over all processes. Each `peak` is that of the process where it was highest, and the rest are sums.
struct JobRegion {
  RegionPath path;
  std::vector<int> ranks{};
  std::int64_t calls = 0;
  Estimate peak{};
  int peak_rank = 0;
  Bytes net = 0;
  double net_variance = 0;
  Bytes device_peak = 0;
  Bytes device_net = 0;
  Bytes pool_peak = 0;
  Bytes pool_net = 0;

  [[nodiscard]] Estimate net_estimate() const;
};

// Each comes before those inside it, and otherwise in the order of their first calls.
std::vector<JobRegion> regions_of(const Job& job);

// Of several threads' regions, these give the one that added most.
RegionPath region_open_at_end(const Process& process);
// It goes no deeper than the bands can tell.
RegionPath region_open_at(const Process& process, double time_s);

// Whether any band of the region meets that time.
bool was_open_between(const Process& process, const RegionPath& path, double from_s, double to_s);

std::int64_t unmatched_pops(const Job& job);

}  // namespace memtrace::analysis
