// What many jobs say together: what went wrong and where, what to ask for, how peaks moved, and what was wasted.
// Each analysis takes the jobs in the order of their starts, and refers to them by their places in it.
#pragma once

#include <set>
#include <span>

#include "aggregator/analysis/compare/job_digest.h"

namespace memtrace::analysis {

using Digests = std::span<const JobDigest>;
using VerdictCounts = std::array<std::int64_t, kJobVerdictNames.size()>;

// One user's runs of one program with the same tags. A tag that differs within a Slurm array does not part its tasks.
struct JobGroup {
  std::string user;
  std::string program;
  std::map<std::string, std::string> tags;
  std::set<std::string> arrays{};
  std::vector<std::size_t> jobs{};
  VerdictCounts verdicts{};
  std::pair<std::int64_t, std::int64_t> sizes{};  // the least and the most
  std::optional<Bytes> median_peak{};
  std::optional<Bytes> peak{};
  std::optional<Bytes> requested{};  // by the latest

  // Enough for each of its runs, unless the largest did not end well, which makes them `at_least`.
  std::optional<Bytes> recommended_mem{};
  std::optional<Bytes> recommended_mem_per_cpu{};
  bool at_least = false;
  std::optional<Bytes> recommended_mem_without_leaks{};
};
// Those with the most jobs first.
std::vector<JobGroup> group_jobs(Digests jobs, const std::vector<std::string>& ignored_tags);

// One line, in all the jobs that leak or die there. It is followed when a rebuild moves it.
struct Finding {
  std::shared_ptr<const Origin> origin;  // in the latest
  std::vector<std::size_t> jobs{};       // the latest first
  std::set<std::string> users{};
  std::set<std::string> programs{};
  Bytes bytes = 0;         // summed
  double bytes_per_s = 0;  // the median
};
// The most bytes first.
std::vector<Finding> leaks_in(Digests jobs);
// The most jobs first.
std::vector<Finding> deaths_in(Digests jobs);

// A run whose peak differs from that of a like run before it.
struct PeakMove {
  struct Part {
    std::shared_ptr<const Origin> origin;
    Bytes before = 0;
    Bytes after = 0;
  };
  std::size_t from;
  std::size_t to;
  Bytes change;
  std::vector<Part> parts;  // that moved the same way, the furthest first
};
// The largest first. Only whole runs count.
std::vector<PeakMove> find_peak_moves(Digests jobs, const std::vector<JobGroup>& groups);

// Memory times time, in byte-seconds. What a job `used` is its peak, as that is the least that it could ask for.
struct Charge {
  double asked = 0;
  double used = 0;
  double wasted = 0;
};

// The jobs of a user, of a program, or of both.
struct Account {
  std::optional<std::string> user;
  std::optional<std::string> program;
  VerdictCounts verdicts{};
  std::int64_t jobs = 0;
  std::optional<Bytes> peak{};
  std::int64_t with_request = 0;  // only these are in the charge
  Charge charge{};
};

struct Accounts {
  std::vector<std::optional<Charge>> of_jobs;
  Account total;
  // The most wasted first.
  std::vector<Account> users;
  std::vector<Account> programs;
  std::vector<Account> both;
};
Accounts draw_up_accounts(Digests jobs);

constexpr double gib_hours(double byte_seconds) { return byte_seconds / (0x1p30 * 3600); }

struct ManyJobs {
  // Of each file, readable or not.
  ManyJobs(std::vector<JobDigest> digests, const std::vector<std::string>& ignored_tags);

  std::vector<JobDigest> jobs;
  std::vector<JobDigest> unreadable;
  std::vector<JobGroup> groups;
  std::vector<Finding> leaks;
  std::vector<Finding> deaths;
  std::vector<PeakMove> moves;
  Accounts accounts;
};

}  // namespace memtrace::analysis
