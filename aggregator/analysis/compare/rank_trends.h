// From runs of one problem on different numbers of ranks: what a rank holds less of as ranks are added, and what not.
#pragma once

#include "aggregator/analysis/compare/site_names.h"
#include "aggregator/analysis/overview/overview.h"

namespace memtrace::analysis {

// What is kept of one run, so that its file need not be.
struct RankRun {
  // One call of a line, for one variable.
  struct Part {
    KeptPlace place;
    bool is_array = false;
    double mean = 0;  // resident at the peak, for each rank
    double most = 0;  // on any rank
    double error = 0;
    double allocated = 0;
    double allocations = 0;
  };
  struct Line {
    std::string build;
    std::map<std::pair<std::uint64_t, std::string>, Part> parts;
  };
  std::int64_t ranks = 1;
  double need = 0;  // of the largest node, for each of its ranks
  Bytes limit = 0;
  std::map<SiteName, Line> lines;
};
RankRun measure_ranks(const Job& job, const Overview& overview, const Sites& sites);

enum class Trend : std::uint8_t { grows, stays, shrinks };
inline constexpr std::array kTrendNames{"grows", "stays", "shrinks"};

struct SiteTrend {
  KeptPlace place;
  Trend trend = Trend::stays;
  std::vector<Estimate> bytes;  // in each run, on the rank that holds most of it
};

struct RankTrends {
  std::vector<std::int64_t> ranks;  // of each run, the fewest first
  std::vector<Bytes> need;          // of a rank in each
  std::vector<SiteTrend> sites;     // by trend, and then the largest in the last run first
  Bytes limit = 0;                  // of a node; 0 if it is unknown

  // A rank of a job with n needs fixed + divided / n + for_each_rank * n.
  double fixed = 0;
  double divided = 0;
  double for_each_rank = 0;

  // How many a node can hold, of a job of that size; and if it holds the whole job. Null if there is no limit.
  [[nodiscard]] std::optional<std::int64_t> ranks_on_node(double job_ranks) const;
  [[nodiscard]] std::optional<std::int64_t> ranks_on_one_node() const;
};

// Null unless the runs have two or more numbers of ranks. Of several with one number, the last counts.
std::optional<RankTrends> find_rank_trends(std::vector<RankRun> runs, std::optional<Bytes> limit = {});

}  // namespace memtrace::analysis
