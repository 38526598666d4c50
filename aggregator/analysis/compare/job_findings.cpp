// Joins the leaks and the deaths of many jobs by their lines.
#include <algorithm>

#include "aggregator/analysis/compare/many_jobs.h"
#include "aggregator/analysis/leaks/growth.h"

namespace memtrace::analysis {
namespace {

class FindingJoiner {
 public:
  // The latest job first.
  void add(std::size_t index, const JobDigest& job, std::span<const Amount> amounts) {
    // Lines that are known already go first, so that none of their rows is taken for one that has moved.
    std::vector<std::pair<SiteName, const Amount*>> others;
    for (const Amount& amount : amounts) {
      SiteName name = amount.origin->name();
      // Without a line, only the program tells them apart.
      if (amount.origin->place.module.empty()) name.file = job.program;
      if (!by_name_.contains(name))
        others.emplace_back(std::move(name), &amount);
      else
        add_to(by_name_.at(name), index, job, amount);
    }
    std::ranges::sort(others);
    for (const auto& [name, amount] : others) {
      if (!by_name_.contains(name)) by_name_.emplace(name, row_for(name, *amount));
      add_to(by_name_.at(name), index, job, *amount);
    }
  }

  std::vector<Finding> finish() {
    std::vector<Finding> findings;
    findings.reserve(rows_.size());
    for (Row& row : rows_) {
      row.finding.bytes_per_s = median(std::move(row.rates));
      findings.push_back(std::move(row.finding));
    }
    return findings;
  }

 private:
  struct Row {
    Finding finding;
    std::set<std::string_view> builds{};
    std::vector<double> rates{};
  };

  // That of the nearest line of the same function and source file that only other builds have, or else a new one.
  std::size_t row_for(SiteName name, const Amount& amount) {
    const Origin& origin = *amount.origin;
    name.place = 0;
    std::vector<std::size_t>& of_function = by_function_[{name, origin.place.file, origin.place.module}];
    const auto distance = [&](std::size_t row) {
      const bool may_have_moved =
          !origin.build.empty() && origin.place.line != 0 && !rows_[row].builds.contains(origin.build);
      return may_have_moved ? std::abs(rows_[row].finding.origin->place.line - origin.place.line) : INT64_MAX;
    };
    const auto nearest = std::ranges::min_element(of_function, {}, distance);
    if (nearest != of_function.end() && distance(*nearest) != INT64_MAX) return *nearest;
    rows_.push_back({{amount.origin}});
    return of_function.emplace_back(rows_.size() - 1);
  }

  void add_to(std::size_t number, std::size_t index, const JobDigest& job, const Amount& amount) {
    Row& row = rows_[number];
    row.builds.insert(amount.origin->build);
    row.finding.bytes += amount.bytes;
    // One line may have several arrays.
    if (row.finding.jobs.empty() || row.finding.jobs.back() != index) {
      row.finding.jobs.push_back(index);
      row.finding.users.insert(job.user);
      row.finding.programs.insert(job.program);
      row.rates.push_back(0);
    }
    row.rates.back() += amount.bytes_per_s;
  }

  std::vector<Row> rows_;
  std::map<SiteName, std::size_t> by_name_;
  std::map<std::tuple<SiteName, std::string_view, std::string_view>, std::vector<std::size_t>> by_function_;
};

}  // namespace

std::vector<Finding> leaks_in(Digests jobs) {
  FindingJoiner joiner;
  for (std::size_t index = jobs.size(); index-- > 0;) joiner.add(index, jobs[index], jobs[index].leaks);
  std::vector<Finding> findings = joiner.finish();
  std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
  return findings;
}

std::vector<Finding> deaths_in(Digests jobs) {
  FindingJoiner joiner;
  for (std::size_t index = jobs.size(); index-- > 0;) {
    if (const auto& death = jobs[index].death) joiner.add(index, jobs[index], {&*death, 1});
  }
  std::vector<Finding> findings = joiner.finish();
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) { return finding.jobs.size(); });
  return findings;
}

}  // namespace memtrace::analysis
