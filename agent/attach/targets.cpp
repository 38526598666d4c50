#include "agent/attach/targets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <set>

#include "agent/attach/daemons.h"
#include "agent/inject/refusal.h"
#include "agent/inject/remote_process.h"
#include "runtime/layout/engines.h"
#include "runtime/layout/ledger_layout.h"
#include "runtime/layout/mpi_libraries.h"
#include "share/lib/job/attacher_link.h"
#include "share/lib/job/launch.h"
#include "share/lib/proc/areas.h"
#include "share/lib/proc/executable.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::agent {
namespace {

constexpr std::array kWrappers{"sh",   "bash",    "dash",  "zsh",      "ksh",   "csh", "tcsh",
                               "time", "timeout", "xargs", "memtrace", "flock", "sudo"};

std::string proc_file(int pid, const char* name) {
  return os::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

fs::path link_of(int pid, const char* name) {
  std::error_code ignored;
  return fs::read_symlink(fmt::format("/proc/{}/{}", pid, name), ignored);
}

std::string executable_name(int pid) {
  const std::string name = link_of(pid, "exe").filename();
  return name.substr(0, name.rfind(" (deleted)"));
}

bool has_mpi(int pid) {
  return std::ranges::any_of(proc::parse_areas(proc_file(pid, "maps")), [](const proc::Area& area) {
    return layout::mpi_of_file(fs::path(area.path).filename().native()) != nullptr;
  });
}

// A setuid engine's executable cannot be read.
bool is_wrapper(int pid) {
  return std::ranges::count(kWrappers, executable_name(pid)) != 0 ||
         layout::kEngineProcesses.contains(proc::ProcessProbe(pid).status().name);
}

std::vector<int> descendants_of(int pid) {
  const std::vector<std::int64_t> tree = proc::tree_of(pid);
  return {tree.begin() + 1, tree.end()};
}

// The process under a wrapper script: the first that has MPI or, with none, the largest that is no wrapper itself.
int program_under(int pid, bool is_a_rank) {
  if (has_mpi(pid) || (!is_wrapper(pid) && !is_a_rank)) return pid;
  const std::vector<int> below = descendants_of(pid);
  if (const auto with_mpi = std::ranges::find_if(below, has_mpi); with_mpi != below.end()) return *with_mpi;
  if (!is_wrapper(pid) || below.empty()) return pid;
  return std::ranges::max(below, {}, [](int child) {
    const auto memory = proc::ProcessProbe(child).status().memory;
    return std::pair(!is_wrapper(child), memory ? memory->rss : 0);
  });
}

job::Identity identity_of(int pid) { return job::identify(pid, os::parse_environment(proc_file(pid, "environ"))); }

wire::Target refused(int pid, const UserError& error) {
  wire::Target target;
  target.set_asked_pid(pid);
  target.set_pid(pid);
  target.set_rank(-1);
  target.set_problem(error.what());
  target.set_remedy(error.remedy());
  return target;
}

wire::Target describe(int asked) {
  try {
    require_own(asked);
  } catch (const UserError& error) {
    return refused(asked, error);
  }
  wire::Target target;
  target.set_asked_pid(asked);
  const int pid = program_under(asked, identity_of(asked).launched);
  const job::Identity identity = identity_of(pid);
  target.set_pid(pid);
  target.set_rank(identity.launched ? identity.rank : -1);
  target.set_size(identity.size);
  target.set_job_key(identity.size > 1 ? identity.key : fmt::format("{} {}", os::host_name(), pid));
  target.set_job_id(identity.id);
  for (const std::string& word : os::command_of(pid)) target.add_command(word);
  target.set_directory(link_of(pid, "cwd"));
  if (const AttachState state = attach_state_of(pid); state.job_folder) {
    std::error_code ignored;
    target.set_collection(fs::read_symlink(*state.job_folder / job::kOutputLink, ignored));
    target.set_paused(state.paused);
  }
  return target;
}

// As `ps` would show it, or the script that an interpreter runs.
bool is_named(int pid, const std::string& wanted) {
  const std::string name = fs::path(wanted).filename();
  const std::string executable = executable_name(pid);
  const std::vector<std::string> command = os::command_of(pid);
  if (command.empty() || executable.starts_with("memtrace")) return false;
  if (executable == name || fs::path(command[0]).filename() == name) return true;
  const auto script =
      std::find_if(command.begin() + 1, command.end(), [](const std::string& word) { return !word.starts_with('-'); });
  const bool interprets = executable.starts_with("python") || executable.ends_with("sh");
  return interprets && script != command.end() && fs::path(*script).filename() == name;
}

bool is_own(int pid) {
  struct stat status {};
  return stat(fmt::format("/proc/{}", pid).c_str(), &status) == 0 && status.st_uid == geteuid();
}

int parent_of(int pid) { return static_cast<int>(proc::ProcessProbe(pid).status().parent); }

bool is_on_this_host(int pid) { return link_of(pid, "ns/uts") == link_of(getpid(), "ns/uts"); }

bool is_rank_of_slurm_job(int pid, std::string_view wanted) {
  const os::Environment variables = os::parse_environment(proc_file(pid, "environ"));
  const job::Identity identity = job::identify(pid, variables);
  const auto [job, step] = job::slurm_id_of(identity);
  return variables.contains("SLURM_JOB_ID") && identity.launched &&
         (wanted == job + "." || wanted == job + "." + step) && !job::starts_ranks(os::command_of(pid)) &&
         is_on_this_host(pid);
}

// For a job whose script runs a program with no launcher.
bool is_script_of_slurm_job(int pid, std::string_view wanted) {
  os::Environment variables = os::parse_environment(proc_file(pid, "environ"));
  const std::string job = variables["SLURM_JOB_ID"];
  return (wanted == job + "." || wanted == job + "." + job::kBatchStep) && !variables.contains("SLURM_STEP_ID") &&
         variables["SLURM_TASK_PID"] == std::to_string(pid) && is_on_this_host(pid) &&
         std::ranges::none_of(descendants_of(pid), [](int below) { return job::starts_ranks(os::command_of(below)); });
}

bool is_sought(int pid, const wire::Search& search) {
  if (!search.connections().empty()) return is_sought_daemon(pid, search);
  if (!search.name().empty()) return is_named(pid, search.name());
  if (!search.job_key().starts_with(job::kSlurmKeyPrefix)) return identity_of(pid).key == search.job_key();
  const std::string wanted = search.job_key().substr(job::kSlurmKeyPrefix.size());
  return is_rank_of_slurm_job(pid, wanted) || is_script_of_slurm_job(pid, wanted);
}

// A match's own children, such as its forked workers, are part of it.
std::vector<int> search_processes(const wire::Search& search) {
  std::set<int> matches;
  for (const std::string& name : os::names_in("/proc")) {
    const auto pid = static_cast<int>(text::to_integer(name).value_or(0));
    if (pid == 0 || pid == getpid() || !is_own(pid) || executable_name(pid).starts_with("memtrace-")) continue;
    if (is_sought(pid, search)) matches.insert(pid);
  }
  // Hosts that are containers on one machine may see each other's processes.
  if (std::ranges::any_of(matches, is_on_this_host)) std::erase_if(matches, std::not_fn(is_on_this_host));
  std::vector<int> topmost;
  for (const int pid : matches) {
    int ancestor = parent_of(pid);
    while (ancestor > 1 && !matches.contains(ancestor)) ancestor = parent_of(ancestor);
    if (!matches.contains(ancestor)) topmost.push_back(pid);
  }
  return topmost;
}

template <typename Value>
Value read_at(const os::Descriptor& memory, std::uint64_t address) {
  Value value{};
  return pread(memory.get(), &value, sizeof value, static_cast<off_t>(address)) > 0 ? value : Value{};
}

std::vector<std::pair<std::string, int>> launcher_table(int pid) {
  struct Entry {
    std::uint64_t host;
    std::uint64_t executable;
    std::int32_t pid;
  };
  const RemoteProcess launcher(pid);
  const auto memory = os::Descriptor::open(fmt::format("/proc/{}/mem", pid), O_RDONLY);
  std::vector<std::pair<std::string, int>> ranks;
  // Both an executable and its library may define the table, and only one is in use.
  for (const RemoteProcess::Module& module : launcher.modules()) {
    const std::uint64_t table_at = module.path().starts_with("/dev/") ? 0 : module.symbol("MPIR_proctable");
    if (table_at == 0 || !ranks.empty()) continue;
    const auto table = read_at<std::uint64_t>(memory, table_at);
    const auto size = read_at<std::int32_t>(memory, module.symbol("MPIR_proctable_size"));
    for (int rank = 0; table != 0 && rank < std::min(size, text::kMaxRanks); ++rank) {
      const auto entry = read_at<Entry>(memory, table + rank * sizeof(Entry));
      auto host = read_at<std::array<char, 256>>(memory, entry.host);
      host.back() = '\0';
      ranks.emplace_back(host.data(), entry.pid);
    }
  }
  return ranks;
}

}  // namespace

std::vector<wire::Target> find_targets(const wire::Search& search) {
  std::vector<wire::Target> targets;
  for (const int pid :
       search.pids().empty() ? search_processes(search) : std::vector(search.pids().begin(), search.pids().end())) {
    wire::Target target = describe(pid);
    if (std::ranges::count(targets, target.pid(), &wire::Target::pid) == 0) targets.push_back(std::move(target));
  }
  return targets;
}

AttachState attach_state_of(int pid) {
  AttachState state;
  if (proc::obstacle_of(pid) == Obstacle::musl) return state;  // the runtime stands aside there, and cannot be woken
  for (const proc::Area& area : proc::parse_areas(proc_file(pid, "maps"))) {
    fs::path path = area.path;
    state.has_runtime |= path.filename().string().starts_with("libmemtrace.so");
    if (path.extension() != layout::kLedgerSuffix) continue;
    path = proc::mapped_file(pid, path);
    // An agent holds its rank's folder.
    const auto folder = os::Descriptor::open(path.parent_path(), O_RDONLY | O_DIRECTORY);
    if (!folder || folder.try_lock(LOCK_SH)) continue;
    const auto header = read_at<layout::Header>(os::Descriptor::open(path, O_RDONLY), 0);
    if (header.switches.stopped != 0) continue;
    state.job_folder = path.parent_path().parent_path();
    state.paused = header.switches.paused != 0;
  }
  return state;
}

namespace {

std::vector<wire::Target> ranks_in_table(int pid) {
  std::vector<wire::Target> targets;
  try {
    require_own(pid);
    const auto table = launcher_table(pid);
    for (const auto& [host, rank_pid] : table) {
      wire::Target& target = targets.emplace_back();
      target.set_rank(static_cast<int>(targets.size()) - 1);
      target.set_host(host);
      target.set_pid(rank_pid);
    }
  } catch (const UserError& error) {
    return {refused(pid, error)};
  }
  return targets;
}

// Of a launcher, or of one of its daemons.
void add_ranks_and_daemons_under(int pid, wire::FromAttacher& found) {
  std::vector<int> below = descendants_of(pid);
  const auto is_launchers = [](int other) { return job::launcher_in(os::command_of(other)) != nullptr; };
  // Hosts that are containers on one machine may see each other's processes.
  const auto is_elsewhere = [pid](int other) { return link_of(other, "ns/net") != link_of(pid, "ns/net"); };
  std::vector<int> own{pid};
  std::ranges::copy_if(below, std::back_inserter(own),
                       [&](int other) { return is_launchers(other) && !is_elsewhere(other); });
  for (const int process : own) {
    for (wire::Daemon& daemon : daemons_connected_to(process)) *found.add_daemons() = std::move(daemon);
  }
  if (!found.daemons().empty()) std::erase_if(below, is_elsewhere);
  std::set<int> seen;
  const std::string own_key = identity_of(pid).key;
  for (const int other : below) {
    const job::Identity identity = identity_of(other);
    if (identity.launched && identity.key != own_key && !is_launchers(other) && seen.insert(identity.rank).second)
      *found.add_targets() = describe(other);
  }
}

}  // namespace

wire::FromAttacher search_from_launcher(const wire::Search& search) {
  wire::FromAttacher found;
  if (search.launcher() == 0) {
    for (const int daemon : search_processes(search)) add_ranks_and_daemons_under(daemon, found);
    return found;
  }
  for (wire::Target& target : ranks_in_table(search.launcher())) *found.add_targets() = std::move(target);
  if (found.targets().empty()) add_ranks_and_daemons_under(search.launcher(), found);
  return found;
}

}  // namespace memtrace::agent
