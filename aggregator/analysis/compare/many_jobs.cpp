#include "aggregator/analysis/compare/many_jobs.h"

#include <algorithm>

namespace memtrace::analysis {

ManyJobs::ManyJobs(std::vector<JobDigest> digests, const std::vector<std::string>& ignored_tags)
    : jobs(std::move(digests)) {
  const auto failed =
      std::stable_partition(jobs.begin(), jobs.end(), [](const JobDigest& job) { return job.error.empty(); });
  std::move(failed, jobs.end(), std::back_inserter(unreadable));
  jobs.erase(failed, jobs.end());
  std::ranges::stable_sort(jobs, {}, &JobDigest::started_unix_s);
  groups = group_jobs(jobs, ignored_tags);
  leaks = leaks_in(jobs);
  deaths = deaths_in(jobs);
  moves = find_peak_moves(jobs, groups);
  accounts = draw_up_accounts(jobs);
}

}  // namespace memtrace::analysis
