// Merges the stacks of many threads, so that the one that is elsewhere stands out.
#pragma once

#include "aggregator/analysis/sites/frame_roles.h"

namespace memtrace::analysis {

struct ThreadAt {
  int rank;
  bool is_main;
  std::vector<NamedFrame> frames;
};

struct ThreadGroup {
  bool is_main;
  bool is_the_users;  // it has a frame of the user's
  std::vector<int> ranks;
  std::size_t threads = 0;
  std::vector<NamedFrame> frames;  // the outer ones that all share
  std::size_t site = 0;            // the index of the call that the user made
};

// Threads are alike if they are in the same call of the user's: ranks that spin in MPI are never at one instruction.
// Main threads come first, and among them the fewest ranks.
std::vector<ThreadGroup> merge_threads(std::vector<ThreadAt> threads, const SiteRules& rules);

}  // namespace memtrace::analysis
