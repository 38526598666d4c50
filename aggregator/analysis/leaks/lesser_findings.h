// What is worth knowing, though it is no leak.
#pragma once

#include "aggregator/analysis/leaks/leaks.h"

namespace memtrace::analysis {

// The sites that make one rank's peak larger than the median rank's.
struct Imbalance {
  int rank;
  int median_rank;
  Bytes peak;  // of what each asked for
  Bytes median_peak;
  std::vector<Share> extra;
};
// Sites that leak are left out.
std::optional<Imbalance> find_imbalance(const Job& job, const Sites& sites, const Leaks& leaks);

// The ids of sites that hold memory at the end and did not grow, largest first.
std::vector<std::size_t> unfreed_sites(const Sites& sites, const Leaks& leaks);

// For each site, the ranks on which it holds something at the end.
std::map<std::size_t, std::vector<int>> ranks_holding(const Job& job, const Sites& sites);

// The ids of sites with the most blocks that were allocated and freed again.
std::vector<std::size_t> churning_sites(const Sites& sites);

}  // namespace memtrace::analysis
