// The analysed job, which every view renders.
#pragma once

#include "aggregator/analysis/leaks/lesser_findings.h"
#include "aggregator/analysis/overview/device_calls.h"
#include "aggregator/analysis/overview/telemetry.h"
#include "aggregator/analysis/peak/oom.h"

namespace memtrace::cli {

// A gap in one of several files.
struct FileGap {
  std::string file;
  analysis::JobGap gap;
};

struct ReportOptions {
  std::vector<int> ranks;  // empty for all
  analysis::SiteRules rules;
  analysis::LeakCriteria criteria;
  std::optional<Bytes> memory_limit;
  bool all = false;  // no list is shortened, and MPI's sites are not folded
  analysis::Aftermath aftermath{};
};

// Its parts refer to its job, so it stays where it is made.
class Report {
 public:
  // Drops any rank that is not asked for. Throws UserError for an unknown rank.
  Report(Job whole, const ReportOptions& options);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  // The ids of the first `limit` that hold memory and are not MPI's, the most resident first.
  [[nodiscard]] std::vector<std::size_t> top_site_ids(std::size_t limit) const;
  [[nodiscard]] std::vector<analysis::Site> top_sites(std::size_t limit) const;

  // Its site, or the line of its owner. Null if it has neither.
  [[nodiscard]] const analysis::Site* site_of(const analysis::Leak& leak) const;
  // Of any kind, with like ones joined.
  [[nodiscard]] std::vector<analysis::JobGap> gaps() const;

  Job job;
  std::map<int, Rank> left_out;  // which the overview may still refer to
  analysis::Overview overview;
  analysis::Sites sites;
  std::vector<Bytes> resident;  // of each site, at the peak
  analysis::Leaks leaks;
  analysis::Oom oom;
  analysis::DeviceCalls device_calls;
  analysis::HostLoad load;
  Bytes least_growth;  // that counts
  bool all;
};

}  // namespace memtrace::cli
