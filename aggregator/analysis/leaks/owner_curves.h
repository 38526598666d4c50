// Each owner's resident bytes over time. Owners are read seldom and their sum often, so between two readings each
// moves as that sum does.
#pragma once

#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

struct OwnerCurve {
  struct Reading {
    double time_s;
    Bytes whole;  // the rank's
    Bytes resident = 0;
    Bytes requested = 0;
  };

  NamedOwner owner;
  std::vector<Reading> readings;

  // At each of the moments of `whole`.
  [[nodiscard]] History along(const History& whole) const;
};

// Of those that have risen at all.
std::vector<OwnerCurve> owner_curves(const Rank& rank, const Sites& sites);

}  // namespace memtrace::analysis
