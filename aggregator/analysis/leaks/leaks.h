// A leak is memory that keeps growing, whether or not it is reachable, or is freed at exit.
// This joins what grows in each process into one finding for each site, with its ranks and the time left.
#pragma once

#include "aggregator/analysis/leaks/holders.h"
#include "aggregator/analysis/leaks/process_growth.h"
#include "aggregator/analysis/leaks/rank_pattern.h"
#include "aggregator/analysis/overview/overview.h"
#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

struct Leak {
  std::optional<std::size_t> site;  // null for growth that is not a leaked allocation,
  std::optional<NamedOwner> owner;  // which has this instead, if it is known
  NamedStack stack;                 // as far outward as the growing paths agree
  std::vector<std::string> region;  // likewise, outermost first
  std::vector<int> ranks;
  std::vector<double> rates;  // bytes a second, of each of those
  std::vector<std::string> hosts;
  RankPattern pattern;
  bool is_sure = false;
  double bytes_per_s = 0;  // these two are medians over the ranks
  double count_per_s = 0;
  Estimate live;  // these two are sums
  std::int64_t count = 0;
  std::string note;
  Grounds grounds;  // of the rank that grew most

  struct Forecast {
    double seconds;      // from the end of the data, with all else that grows under the same limit
    std::int64_t limit;  // bytes or, for communicators, a count
    LimitSource source;
    std::string host;
  };
  std::optional<Forecast> forecast;
  Holders holders;
};

struct Leaks {
  enum class Verdict { leak, none, too_short, incomplete };
  static constexpr std::array kVerdictNames{"leak", "none", "too_short", "incomplete"};
  Verdict verdict = Verdict::too_short;
  std::optional<std::pair<double, double>> window_s;
  double longest_s = 0;         // that any process could be judged for
  std::vector<Leak> found;      // worst first
  std::vector<Leak> too_young;  // rises that may become leaks. With one, the verdict is never `none`
  std::vector<Leak> released;   // histories that filled, and other growth that came to an end
  int suppressed = 0;
  std::vector<std::string> unmatched_suppressions;
  std::vector<JobGap> gaps;  // that could hide one

  [[nodiscard]] const char* verdict_name() const { return kVerdictNames[static_cast<std::size_t>(verdict)]; }
};

Leaks find_leaks(const Job& job, const Overview& overview, const Sites& sites, const LeakCriteria& criteria);

}  // namespace memtrace::analysis
