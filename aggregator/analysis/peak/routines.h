// What each routine held at the peak, together with all that it called.
#pragma once

#include "aggregator/analysis/peak/resident_sites.h"

namespace memtrace::analysis {

struct Routine {
  NamedFrame frame;  // without a line
  Bytes total = 0;
  Bytes own = 0;      // of the sites in it
  int depth = 0;      // in a tree
  Bytes largest = 0;  // of its totals in the tree
};

struct Routines {
  Bytes total = 0;
  std::vector<Routine> tree;  // each before those that it calls, and of those the largest first
  std::vector<Routine> sums;  // each once, the largest first
};

// The resident bytes of sites at each process's peak, summed over ranks. A path has only the user's routines, and ends
// at its site. A routine that is on it already is not repeated. It refers to the job.
Routines routines_at_peak(const Job& job, const Sites& sites, bool of_devices);

}  // namespace memtrace::analysis
