// Sorts jobs into kinds, and says what each kind should ask for.
#include <algorithm>

#include "aggregator/analysis/compare/many_jobs.h"

namespace memtrace::analysis {
namespace {

using Tags = std::map<std::string, std::string>;
using ArrayKey = std::tuple<std::string_view, std::string_view, std::string_view>;

ArrayKey array_of(const JobDigest& job) { return {job.user, job.program, job.array}; }

// The tags that all tasks of each array have alike.
std::map<ArrayKey, Tags> tags_of_arrays(Digests jobs) {
  std::map<ArrayKey, Tags> arrays;
  for (const JobDigest& job : jobs) {
    if (job.array.empty()) continue;
    std::erase_if(arrays.try_emplace(array_of(job), job.tags).first->second, [&](const auto& tag) {
      return !job.tags.contains(tag.first) || job.tags.at(tag.first) != tag.second;
    });
  }
  return arrays;
}

void sum_up(JobGroup& group, Digests jobs) {
  std::vector<Bytes> peaks;
  std::optional<Bytes> for_whole_runs;
  group.sizes = {INT64_MAX, 0};
  for (const std::size_t index : group.jobs) {
    const JobDigest& job = jobs[index];
    ++group.verdicts[static_cast<std::size_t>(job.verdict)];
    group.sizes = {std::min(group.sizes.first, job.size), std::max(group.sizes.second, job.size)};
    if (!job.array.empty()) group.arrays.insert(job.array);
    if (job.peak) peaks.push_back(*job.peak);
    if (job.requested) group.requested = job.requested;
    group.recommended_mem = std::max(group.recommended_mem, job.recommended_mem);
    group.recommended_mem_per_cpu = std::max(group.recommended_mem_per_cpu, job.recommended_mem_per_cpu);
    if (!job.is_whole) continue;
    for_whole_runs = std::max(for_whole_runs, job.recommended_mem);
    if (job.leaks.empty())
      group.recommended_mem_without_leaks = std::max(group.recommended_mem_without_leaks, job.recommended_mem);
  }
  group.at_least = for_whole_runs < group.recommended_mem;
  if (peaks.empty()) return;
  std::ranges::sort(peaks);
  group.median_peak = peaks[(peaks.size() - 1) / 2];
  group.peak = peaks.back();
}

}  // namespace

std::vector<JobGroup> group_jobs(Digests jobs, const std::vector<std::string>& ignored_tags) {
  const std::map<ArrayKey, Tags> arrays = tags_of_arrays(jobs);
  std::vector<JobGroup> groups;
  std::map<std::tuple<std::string_view, std::string_view, Tags>, std::size_t> places;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobDigest& job = jobs[index];
    Tags tags = job.array.empty() ? job.tags : arrays.at(array_of(job));
    for (const std::string& name : ignored_tags) tags.erase(name);
    const auto [place, is_new] = places.try_emplace({job.user, job.program, tags}, groups.size());
    if (is_new) groups.push_back({job.user, job.program, std::move(tags)});
    groups[place->second].jobs.push_back(index);
  }
  for (JobGroup& group : groups) sum_up(group, jobs);
  std::ranges::stable_sort(groups, std::greater(), [](const JobGroup& group) { return group.jobs.size(); });
  return groups;
}

}  // namespace memtrace::analysis
