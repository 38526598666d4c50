// A large array as a reader sees it: with its line, or as a static variable.
#pragma once

#include "aggregator/analysis/peak/resident_sites.h"

namespace memtrace::analysis {

// An owner that is a site, or static data.
using ArrayPlace = NamedOwner;
ArrayPlace place_of(const LargeArray& array, const Sites& sites);

// What each of the rank's arrays had in RAM at its peak, in their order. It is 0 for one that had come and gone.
std::vector<Bytes> resident_of_arrays(const Rank& rank);

}  // namespace memtrace::analysis
