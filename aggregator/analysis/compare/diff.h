// Compares two runs, two sets of ranks, or two marks, site by site.
#pragma once

#include "aggregator/analysis/compare/site_names.h"
#include "aggregator/analysis/overview/gaps.h"

namespace memtrace::analysis {

// What was asked for and never touched.
struct Untouched {
  Bytes at_peak = 0;
  Bytes live = 0;
};

struct Holding {
  const Site* site = nullptr;
  bool has_arrays = false;  // its line has several sites, whose names two runs need not share
  UsageSum usage;
  std::string build;  // of its module
  Untouched untouched;
  bool was_looked_up = false;  // its pages, by a reading
};
using Side = std::map<SiteName, Holding>;

// `ranks` is sorted, or empty for all.
Side side_of_ranks(const Job& job, const Sites& sites, const std::vector<int>& ranks);

// NAME is a mark's first time and NAME#2 its second. `start` and `end` need no mark.
// Throws UserError for a mark that no rank has.
struct MarkedSides {
  Side before;
  Side after;
  std::map<int, Stretch> stretches;  // between the marks, of each rank that made both
};
MarkedSides sides_at_marks(const Job& job, const Sites& sites, std::string_view marks);

struct Change {
  const Site* site;  // that of the later side, if it has one
  bool is_later;
  Estimate before;  // at the peak
  Estimate after;
  Estimate live_before;
  Estimate live_after;
  Bytes resident_before = 0;  // at the peak
  Bytes resident_after = 0;
  bool regression = false;
  bool has_arrays = false;

  // Its site, without the name of an array that is only a part of it.
  [[nodiscard]] Site place() const;
};

struct Diff {
  bool regression = false;
  Estimate before;  // over all sites that hold memory of their own
  Estimate after;
  Bytes resident_before = 0;
  Bytes resident_after = 0;
  std::vector<Change> changes;  // largest first, and regressions before the rest
};

// A regression is a rise of resident bytes beyond the threshold, 5% and the sampling error, at a site and in the total
// too: a function that was renamed is none.
// A rise by the factor `explained` is none either.
Diff compare(const Side& first, const Side& second, Bytes threshold, double explained = 1);

// How much a sum over ranks may rise, if each rank's memory changes no faster than their number.
double explained_by_ranks(const Job& first, const Job& second);

}  // namespace memtrace::analysis
