// What some of a job's ranks have in common.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

struct RankPattern {
  const char* name = "uniform";  // or outlier, or subset
  std::string common;            // such as "every rank on cn45"; empty if nothing is found
};

// Both lists are sorted. A rank that was seen too briefly to be judged can still have a last rise.
RankPattern pattern_of(const Job& job, const std::vector<int>& some, const std::vector<int>& judged);

}  // namespace memtrace::analysis
