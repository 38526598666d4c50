// The analysed job, and its three renderings.
#pragma once

#include "aggregator/analysis/overview.h"

namespace memtrace {

// Refers to the job, which must outlive it.
struct Report {
  const Job& job;
  Overview overview;
  std::vector<Site> sites;
  bool all = false;  // no list is shortened, and MPI's sites are not folded

  // The first `limit` that are not MPI's.
  [[nodiscard]] std::vector<Site> top_sites(std::size_t limit) const;
};

// Drops from the job any rank that is not in `ranks`, unless that is empty. Throws UserError for an unknown rank.
Report make_report(Job& job, const std::vector<int>& ranks, const SiteRules& rules, bool all);

std::string render_text(const Report& report);
std::string render_json(const Report& report);

// The few lines that end a job.
std::string render_summary(const Report& report, const std::string& path, Bytes file_size);

}  // namespace memtrace
