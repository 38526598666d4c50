#include "launcher/remote/find_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "share/lib/os/files.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

using Targets = std::vector<wire::Target>;

Targets gather(Nodes& nodes, const std::map<std::string, wire::ToAttacher>& requests) {
  Targets targets;
  std::map<std::pair<std::string, int>, std::string> asked_as;  // one node may be given under two names
  for (auto& [host, answer] : nodes.ask(requests)) {
    for (wire::Target& target : *answer.mutable_targets()) {
      if (asked_as.try_emplace({answer.host(), target.asked_pid()}, host).first->second != host) continue;
      if (target.host().empty()) target.set_host(host);
      targets.push_back(std::move(target));
    }
  }
  return targets;
}

Targets search_on(Nodes& nodes, const std::vector<std::string>& hosts, const wire::Search& search) {
  std::map<std::string, wire::ToAttacher> requests;
  for (const std::string& host : hosts.empty() ? std::vector{os::host_name()} : hosts) {
    *requests[job::is_here(host) ? os::host_name() : host].mutable_search() = search;
  }
  return gather(nodes, requests);
}

UserError nothing_found(const Nodes& nodes, const std::string& cause, const std::string& remedy) {
  if (nodes.problems.empty()) return {cause, remedy};
  return {fmt::format("{}; {}", cause, fmt::join(nodes.problems, "; ")),
          fmt::format("check {}, and that memtrace is installed there at the same path",
                      nodes.uses_srun() ? "that `srun --jobid=ID --overlap` reaches the nodes"
                                        : "the nodes' names, and that ssh or --rsh reaches them without a password")};
}

bool is_wanted(const Wanted& wanted, const wire::Target& target) {
  const bool by_rank = wanted.ranks.empty() || std::ranges::binary_search(wanted.ranks, target.rank());
  return by_rank && text::chooses_host(wanted.nodes, job::is_here(target.host()) ? os::host_name() : target.host());
}

// The table gives each rank's host and first process, and that node finds the program under it.
FoundJob from_table(Nodes& nodes, const Wanted& wanted, const Targets& table) {
  FoundJob job{.targets = {}, .size = static_cast<int>(table.size()), .chosen = {}};
  text::require_ranks_below(job.size, wanted.ranks);
  std::map<std::string, wire::ToAttacher> requests;
  std::map<std::pair<std::string, int>, int> ranks;
  std::set<std::string> hosts;
  for (const wire::Target& entry : table) {
    hosts.insert(entry.host());
    if (!is_wanted(wanted, entry)) continue;
    requests[entry.host()].mutable_search()->add_pids(entry.pid());
    ranks[{entry.host(), entry.pid()}] = entry.rank();
    job.chosen.push_back(entry.rank());
  }
  const std::string advice = text::printable(fmt::format("the job runs on {}", fmt::join(hosts, ", ")), 400);
  if (requests.empty()) throw UserError("--nodes and --ranks choose none of the job's ranks", advice);
  for (const std::string& node : wanted.nodes) {
    if (!job::is_here(node) && !text::chooses_host(hosts, node))
      nodes.problems.push_back(fmt::format("{} has none of the job's ranks", text::printable(node)));
  }
  job.targets = gather(nodes, requests);
  for (wire::Target& target : job.targets) target.set_rank(ranks.at({target.host(), target.asked_pid()}));
  return job;
}

void require_one_job(const Targets& targets, const std::string& what, const char* remedy) {
  std::map<std::string, Targets> jobs;
  for (const wire::Target& target : targets) jobs[target.job_key()].push_back(target);
  if (jobs.size() < 2) return;
  std::string list;
  for (const auto& [key, members] : jobs) {
    std::vector<int> pids;
    for (const wire::Target& member : members) pids.push_back(member.pid());
    const wire::Target& first = members.front();
    list += fmt::format("\n    job {} on {}, pid {}: {}", text::printable(first.job_id()),
                        text::printable(first.host()), text::printable(fmt::format("{}", fmt::join(pids, ",")), 60),
                        text::printable(fmt::format("{}", fmt::join(first.command(), " ")), 80));
  }
  throw UserError(fmt::format("{} {}:{}", jobs.size(), what, list), remedy);
}

// Processes that are not the ranks of one job are numbered in their order.
FoundJob from_processes(const Wanted& wanted, Targets targets) {
  const auto usable =
      std::ranges::find_if(targets, [](const wire::Target& target) { return target.problem().empty(); });
  std::set<int> ranks;
  const bool is_one_job = std::ranges::all_of(targets, [&](const wire::Target& target) {
    return !target.problem().empty() ||
           (target.rank() >= 0 && target.job_key() == usable->job_key() && ranks.insert(target.rank()).second);
  });
  FoundJob job;
  if (is_one_job && usable != targets.end()) {
    job.size = usable->size();
  } else {
    job.size = 0;
    for (wire::Target& target : targets) target.set_rank(target.problem().empty() ? job.size++ : -1);
  }
  if (job.size > 0) text::require_ranks_below(job.size, wanted.ranks);
  for (wire::Target& target : targets) {
    if (target.rank() >= 0 && !is_wanted(wanted, target)) continue;
    if (target.rank() >= 0) job.chosen.push_back(target.rank());
    job.targets.push_back(std::move(target));
  }
  if (job.targets.empty())
    throw UserError("--ranks chooses none of the processes that were found", "give --nodes too, or use --mpirun");
  return job;
}

// From the launcher's node outward. With --nodes it ends at the first rank, which gives the job's key.
Targets follow_daemons(Nodes& nodes, const Wanted& wanted, int launcher) {
  std::map<std::string, wire::ToAttacher> requests;
  requests[os::host_name()].mutable_search()->set_launcher(launcher);
  Targets found;
  std::set<std::string> followed;
  while (!requests.empty() && (found.empty() || wanted.nodes.empty())) {
    for (auto& [host, answer] : nodes.ask(std::exchange(requests, {}))) {
      for (wire::Target& target : *answer.mutable_targets()) {
        if (target.host().empty()) target.set_host(host);
        const auto is_same = [&](const wire::Target& other) { return other.rank() == target.rank(); };
        if (target.asked_pid() == 0 || std::ranges::none_of(found, is_same)) found.push_back(std::move(target));
      }
      for (const wire::Daemon& daemon : answer.daemons()) {
        if (followed.insert(daemon.connection()).second)
          requests[daemon.host()].mutable_search()->add_connections(daemon.connection());
      }
    }
    const auto is_chosen = [&](const auto& request) { return text::chooses_host(wanted.nodes, request.first); };
    if (std::ranges::any_of(requests, is_chosen)) std::erase_if(requests, std::not_fn(is_chosen));
  }
  return found;
}

FoundJob of_launcher(Nodes& nodes, const Wanted& wanted, int launcher) {
  Targets found = follow_daemons(nodes, wanted, launcher);
  if (found.empty()) {
    throw nothing_found(nodes, fmt::format("pid {} has no ranks that could be found", launcher),
                        "name the job's launcher, once it has started the ranks, or use --name with --nodes");
  }
  if (found[0].rank() < 0)
    throw UserError(fmt::format("cannot read pid {}: {}", launcher, found[0].problem()), found[0].remedy());
  if (found[0].asked_pid() == 0) return from_table(nodes, wanted, found);
  if (!wanted.nodes.empty() && found[0].size() > 1) {
    wire::Search search;
    search.set_job_key(found[0].job_key());
    found = search_on(nodes, wanted.nodes, search);
    if (found.empty()) throw nothing_found(nodes, "none of the job's ranks is on those nodes", "check --nodes");
  }
  return from_processes(wanted, std::move(found));
}

FoundJob of_slurm_job(Nodes& nodes, const Wanted& wanted) {
  const QueuedJob& queued = *wanted.slurm;
  const std::string name = queued.id.job + (queued.id.step.empty() ? "" : "." + queued.id.step);
  std::map<std::string, wire::ToAttacher> requests;
  for (const std::string& node : queued.nodes) {
    if (text::chooses_host(wanted.nodes, node))
      requests[node].mutable_search()->set_job_key(
          fmt::format("{}{}.{}", job::kSlurmKeyPrefix, queued.id.job, queued.id.step));
  }
  if (requests.empty()) {
    throw UserError(fmt::format("--nodes chooses none of the nodes of job {}", name),
                    "it runs on " + text::printable(queued.node_list, 400));
  }
  for (const std::string& node : wanted.nodes) {
    if (!text::chooses_host(queued.nodes, node))
      nodes.problems.push_back(fmt::format("{} is not a node of job {}", text::printable(node), name));
  }
  Targets found = gather(nodes, requests);
  // The batch script counts only if no launcher has started anything.
  const auto has_rank = [](const wire::Target& target) { return target.rank() >= 0; };
  if (std::ranges::any_of(found, has_rank)) std::erase_if(found, std::not_fn(has_rank));
  if (found.empty()) {
    throw nothing_found(
        nodes, fmt::format("job {} has no task running{}", name, wanted.nodes.empty() ? "" : " on those nodes"),
        "attach once its program has started");
  }
  require_one_job(found, "programs run in job " + name, "choose one with --job ID.STEP, or with --pid and --nodes");
  FoundJob job = from_processes(wanted, std::move(found));
  job.variables = queued.variables;
  return job;
}

bool is_launcher(int pid) { return job::launcher_in(os::command_of(pid)) != nullptr; }

FoundJob find(Nodes& nodes, const Wanted& wanted) {
  if (wanted.slurm) return of_slurm_job(nodes, wanted);
  if (wanted.launcher != 0) return of_launcher(nodes, wanted, wanted.launcher);
  if (wanted.pids.size() == 1 && wanted.nodes.empty() && is_launcher(wanted.pids[0]))
    return of_launcher(nodes, wanted, wanted.pids[0]);
  wire::Search search;
  search.set_name(wanted.name);
  search.mutable_pids()->Add(wanted.pids.begin(), wanted.pids.end());
  Targets found = search_on(nodes, wanted.nodes, search);
  if (found.empty()) {
    throw nothing_found(nodes,
                        wanted.name.empty()
                            ? "no process was found"
                            : fmt::format("no process of yours is named '{}'", text::printable(wanted.name)),
                        "check the name, and give --nodes if it runs on other nodes");
  }
  if (!wanted.name.empty()) {
    require_one_job(found, fmt::format("jobs have a process named '{}'", text::printable(wanted.name)),
                    "choose one with --mpirun PID or --pid");
  }
  // With several nodes, each pid is on one of them.
  const Targets all = found;
  std::erase_if(found, [&](const wire::Target& target) {
    return !target.problem().empty() && std::ranges::any_of(all, [&](const wire::Target& other) {
      return other.asked_pid() == target.asked_pid() && other.problem().empty();
    });
  });
  return from_processes(wanted, std::move(found));
}

}  // namespace

FoundJob find_job(Nodes& nodes, const Wanted& wanted) {
  FoundJob job = find(nodes, wanted);
  if (job.targets.empty()) throw nothing_found(nodes, "none of the job's ranks could be reached", "try again");
  std::ranges::stable_sort(job.targets, {}, &wire::Target::rank);
  std::ranges::sort(job.chosen);
  const bool is_partial =
      wanted.pids.empty() && wanted.nodes.empty() && wanted.ranks.empty() && std::ssize(job.chosen) < job.size;
  if (is_partial) {
    const char* remedy = wanted.slurm ? ""
                         : wanted.launcher != 0
                             ? ". To reach the rest, name the job's nodes with --nodes, or under Slurm use --job"
                             : ". To reach the rest, give --nodes or --mpirun";
    nodes.problems.push_back(fmt::format("{} of the job's {} could not be found{}", job.size - std::ssize(job.chosen),
                                         text::counted(job.size, "rank"), remedy));
  }
  return job;
}

std::string target_phrase(const wire::Target& target) {
  const std::string process = fmt::format("pid {} on {}", target.pid(), text::printable(target.host()));
  return target.size() > 1 && target.rank() >= 0 ? fmt::format("rank {} ({})", target.rank(), process) : process;
}

}  // namespace memtrace::cli
