// Memory that was asked for, against memory that was used.
#include <algorithm>

#include "aggregator/analysis/compare/many_jobs.h"

namespace memtrace::analysis {
namespace {

// Programs that run side by side under one request share it by their peaks. This sets the seconds that each is charged.
void share_request(Digests jobs, const std::vector<std::size_t>& sharers, std::vector<double>& seconds) {
  std::vector<std::tuple<double, bool, std::size_t>> edges;
  const double origin_s = jobs[sharers.front()].started_unix_s;
  for (const std::size_t index : sharers) {
    const double start_s = jobs[index].started_unix_s - origin_s;
    edges.emplace_back(start_s, false, index);
    edges.emplace_back(start_s + jobs[index].duration_s, true, index);
  }
  std::ranges::sort(edges);
  Bytes running = 0;
  double last_s = 0;
  double for_each_byte = 0;  // so far
  for (const auto& [time_s, is_end, index] : edges) {
    if (running > 0) for_each_byte += (time_s - last_s) / static_cast<double>(running);
    last_s = time_s;
    const Bytes peak = jobs[index].all_peaks;
    running += is_end ? -peak : peak;
    seconds[index] = is_end ? (for_each_byte - seconds[index]) * static_cast<double>(peak) : for_each_byte;
  }
}

std::vector<std::optional<Charge>> charges_of(Digests jobs) {
  std::vector<double> seconds(jobs.size());
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::size_t>> allocations;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobDigest& job = jobs[index];
    seconds[index] = job.duration_s;
    if (job.all_requests && !job.allocation.empty()) allocations[{job.user, job.allocation}].push_back(index);
  }
  for (const auto& [allocation, sharers] : allocations) share_request(jobs, sharers, seconds);

  std::vector<std::optional<Charge>> charges(jobs.size());
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobDigest& job = jobs[index];
    if (!job.all_requests) continue;
    const double asked = static_cast<double>(*job.all_requests) * seconds[index];
    const double used = static_cast<double>(job.all_peaks) * job.duration_s;
    charges[index] = {asked, used, std::max(0.0, asked - used)};
  }
  return charges;
}

void enter(Account& account, const JobDigest& job, const std::optional<Charge>& charge) {
  ++account.jobs;
  ++account.verdicts[static_cast<std::size_t>(job.verdict)];
  account.peak = std::max(account.peak, job.peak);
  if (!charge) return;
  ++account.with_request;
  account.charge.asked += charge->asked;
  account.charge.used += charge->used;
  account.charge.wasted += charge->wasted;
}

}  // namespace

Accounts draw_up_accounts(Digests jobs) {
  using Name = std::optional<std::string>;
  Accounts accounts{charges_of(jobs), {}, {}, {}, {}};
  std::map<std::pair<Name, Name>, Account> all;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    for (const Name& user : {Name(), Name(jobs[index].user)}) {
      for (const Name& program : {Name(), Name(jobs[index].program)})
        enter(all.try_emplace({user, program}, Account{user, program}).first->second, jobs[index],
              accounts.of_jobs[index]);
    }
  }
  for (const auto& [names, account] : all) {
    if (account.user)
      (account.program ? accounts.both : accounts.users).push_back(account);
    else
      (account.program ? accounts.programs.emplace_back() : accounts.total) = account;
  }
  for (std::vector<Account>* list : {&accounts.users, &accounts.programs, &accounts.both})
    std::ranges::stable_sort(*list, std::greater(), [](const Account& account) { return account.charge.wasted; });
  return accounts;
}

}  // namespace memtrace::analysis
