// The memory that lies on another NUMA node than its rank.
#pragma once

#include "aggregator/analysis/peak/placed_array.h"

namespace memtrace::analysis {

// Null unless its machine has several NUMA nodes, and they were read.
const Survey* numa_of(const Rank& rank);

struct RemoteArray {
  ArrayPlace place;
  std::vector<int> ranks;  // on which a fifth of it or more is remote
  Bytes resident = 0;      // these two are summed over those
  Bytes remote = 0;
};
// The most remote bytes first. It refers to both.
std::vector<RemoteArray> find_remote_arrays(const Job& job, const Sites& sites);

}  // namespace memtrace::analysis
