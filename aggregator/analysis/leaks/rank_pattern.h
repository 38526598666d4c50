// What some of a job's ranks have in common.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

struct RankPattern {
  const char* name = "uniform";  // or outlier, or subset
  std::string common;            // such as "every rank on cn45"; empty if nothing is found
};

// Both lists are sorted, and `some` is part of `all`.
RankPattern pattern_of(const Job& job, const std::vector<int>& some, const std::vector<int>& all);

}  // namespace memtrace::analysis
