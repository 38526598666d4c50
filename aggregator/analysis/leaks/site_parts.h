// One kind of memory in one process, site by site, with the checks that any evidence of growth must pass.
#pragma once

#include "aggregator/analysis/leaks/process_growth.h"

namespace memtrace::analysis {

// One series, with the stacks that it stands for.
struct Part {
  Curve curve;
  std::vector<const Usage*> stacks;
};
using Parts = std::vector<const Part*>;

Curve sum_of(const Parts& parts);
UsageSum usage_of(const Parts& parts);
inline Bytes largest_of(const Usage& usage) { return std::max(usage.live, usage.at_peak); }

class SiteParts {
 public:
  SiteParts(const Job& job, const Process& process, MemoryKind kind, const Timeline& timeline, const Sites& sites,
            const LeakCriteria& criteria);

  [[nodiscard]] const Process& process() const { return process_; }
  [[nodiscard]] MemoryKind kind() const { return kind_; }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] double floor() const { return floor_; }
  [[nodiscard]] const std::map<std::size_t, std::vector<Part>>& by_site() const { return by_site_; }
  [[nodiscard]] std::optional<std::size_t> site_of(FrameId stack) const { return sites_.id_of(stack, kind_); }

  // False if it only moved there from other sites, or took the place of blocks that were never recorded.
  [[nodiscard]] bool is_new_memory(const Parts& parts, const Growth& growth) const;
  [[nodiscard]] bool is_new_memory(const Parts& parts, const Grounds& grounds, double rise) const;

  // Gives the growth its stacks, but for those that are suppressed.
  void name_stacks(SiteGrowth& growth, const std::vector<std::pair<FrameId, double>>& shares) const;

  // Of growth that was freed: when, and whether that makes it a history. `level` is that of its parts.
  void weigh_release(SiteGrowth& growth, const Curve& level) const;

  // All that was allocated by way of the same lines. A compiler may make two calls of one.
  [[nodiscard]] double allocated_like(FrameId stack) const;

  [[nodiscard]] double surviving_in(const Parts& parts) const;

  // The longest of their stacks' lifetimes, or 0.
  [[nodiscard]] double lifetime_of(const Parts& parts) const;

 private:
  void gather_parts();
  [[nodiscard]] bool missed_the_start() const;

  const Job& job_;
  const Process& process_;
  MemoryKind kind_;
  const Timeline& timeline_;
  const Sites& sites_;
  const LeakCriteria& criteria_;
  double floor_;
  std::map<std::size_t, std::vector<Part>> by_site_;
};

}  // namespace memtrace::analysis
