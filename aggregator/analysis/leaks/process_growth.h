// What grows in one process, site by site.
#pragma once

#include "aggregator/analysis/leaks/suppressions.h"
#include "aggregator/analysis/leaks/timeline.h"
#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct LeakCriteria {
  static constexpr Bytes kDefaultThreshold = 1 << 20;
  static constexpr double kLeastObjects = 100;
  static constexpr double kShortestS = 3;

  std::optional<Bytes> threshold;  // of one rank's growth
  Suppressions suppressions;
};

// Figures are bytes or, for MPI objects, counts.
struct SiteGrowth {
  std::optional<std::size_t> site{};  // null for resident memory that no site explains
  bool is_leak = false;               // otherwise it has risen, but would not be reported for its own sake
  bool is_sure = false;
  bool is_suppressed = false;
  Doubt doubt = Doubt::none;
  double rise = 0;
  double per_s = 0;
  double held = 0;  // when growth was last seen
  double held_error = 0;
  double blocks = 0;
  std::vector<std::pair<FrameId, double>> stacks{};  // and each one's part in the rise
  double from_s = 0;                                 // when its process was judged
  double to_s = 0;
  Grounds grounds{};

  [[nodiscard]] bool is_suspect() const { return is_leak || doubt != Doubt::none; }
  [[nodiscard]] auto gravity() const {
    return std::tuple(is_leak, doubt == Doubt::too_young, doubt == Doubt::released, rise);
  }
  // A leak that has not lasted long enough, in a run of that length, becomes a doubt.
  void weigh_length(double run_s, bool outlives_its_blocks);
};

void keep_graver(std::optional<SiteGrowth>& best, std::optional<SiteGrowth> other);

std::vector<SiteGrowth> growth_in(const Job& job, const Process& process, const Timeline& timeline, const Sites& sites,
                                  const LeakCriteria& criteria);

}  // namespace memtrace::analysis
