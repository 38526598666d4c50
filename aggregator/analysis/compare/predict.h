// The peak at a problem size that has not been run. Each site is fitted apart, so a steep term is found while
// a large constant still hides it in the total.
#pragma once

#include "aggregator/analysis/compare/diff.h"
#include "aggregator/analysis/compare/rank_trends.h"
#include "aggregator/analysis/compare/scaling.h"

namespace memtrace::analysis {

// What is kept of one run, so that its file need not be.
struct Run {
  struct Holder {
    std::string function;
    std::string file;
    std::int64_t line = 0;
    double bytes = 0;  // resident at the peak, for each rank of the largest node
    double error = 0;
    std::string build{};
  };
  Scale scale{};
  double ranks_on_node = 1;
  double peak = 0;  // of the largest node
  Bytes limit = 0;
  std::map<SiteName, Holder> sites;
  std::string file{};
};
Run measure_run(const Job& job, const Overview& overview, const Sites& sites, double size);

struct Term {
  std::optional<Run::Holder> site;  // null for the resident memory that no site explains
  const char* model;
  Bytes bytes;  // on a node, at the size asked for
};

struct Prediction {
  Scale at{};
  double ranks_on_node = 1;
  Bytes peak = 0;
  Bytes low = 0;
  Bytes high = 0;
  Bytes limit = 0;
  struct Fitting {
    double size;  // 0 if none fits
    double low;
    std::optional<double> high;
  };
  std::optional<Fitting> largest_that_fits;  // null if all do, or if it is withheld
  bool is_withheld = false;                  // the models are too far apart at that size
  struct OddRun {
    std::string file;
    double size;
    Bytes peak;
    Bytes expected;  // by the others
  };
  std::optional<OddRun> left_out;
  std::vector<Term> terms;           // largest first
  const char* model = "constant";    // of the term that grows most
  std::optional<RankTrends> trends;  // if the runs differ in their ranks alone
};

struct PredictionRequest {
  std::string parameter;
  bool is_ranks = false;  // the parameter is the number of ranks
  std::optional<double> at;
  std::optional<double> ranks;
  std::optional<Bytes> limit;
  bool lists_all = false;
};

// Throws UserError if there are too few runs, or they fit no model.
Prediction predict(std::vector<Run> runs, const PredictionRequest& request);

}  // namespace memtrace::analysis
