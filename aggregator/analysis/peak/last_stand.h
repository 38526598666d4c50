// Finds the node at whose limit a job's data stops, where memtrace did not live to see the end.
#pragma once

#include "aggregator/analysis/overview/overview.h"
#include "aggregator/model/collection.h"

namespace memtrace::analysis {

struct LastStand {
  int rank;  // the one that grew most there
  Danger danger;
  bool is_counted;  // the kernel had counted a kill of its whole group when its ledgers were recovered
};

// `slurm_says_oom` makes the fullest node do, even if it was not seen at its limit.
std::optional<LastStand> find_last_stand(const Job& job, const Overview& overview, Collection collection,
                                         bool slurm_says_oom);

// Of the ranks that run, the one whose node has the least room, if any is in danger.
std::optional<LastStand> find_present_danger(const Job& job);

}  // namespace memtrace::analysis
