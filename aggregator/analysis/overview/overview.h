// The job as a whole: its nodes, how complete its data is, and what its reader should be warned of.
#pragma once

#include <span>

#include "aggregator/analysis/overview/devices.h"
#include "aggregator/analysis/overview/gaps.h"
#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct NodeOverview {
  std::string host;
  std::vector<int> ranks;
  Node node;
  Peak peak;  // of the job's processes at one moment, shared pages once
  Limits limits;
};

struct Overview {
  double duration_s = 0;
  bool complete = false;
  std::vector<int> missing_ranks;
  std::vector<NodeOverview> nodes;
  std::vector<DeviceOverview> devices;
  std::vector<JobGap> gaps;  // for `gaps_for`
  std::vector<std::string> warnings;
};

Overview overview_of(const Job& job);

// The one of its warnings that says that the collection has not ended.
std::string unfinished_warning(const Overview& overview);

// Says which of these sites have no name, why, and what to do.
std::vector<std::string> naming_warnings(const Job& job, std::span<const Site> sites);

// The rank whose failure came first, if any failed.
std::optional<int> first_failure(const Job& job);

// Why Slurm ended the rank, if it did.
EndCause slurms_cause(const Rank& rank);

// Whether the launcher ended the rank, because `first` had failed.
bool was_ended_by_launcher(const Job& job, int rank, std::optional<int> first);

}  // namespace memtrace::analysis
