#include "share/lib/job/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/layout/engines.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/proc/load.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace memtrace::job {
namespace {

class Variables {
 public:
  explicit Variables(const os::Environment& all) : all_(all) {}

  [[nodiscard]] std::string text(std::string_view name) const {
    auto found = all_.find(std::string(name));
    if (found != all_.end() && name.starts_with("MEMTRACE_JOB_") && all_.contains(found->second))
      found = all_.find(found->second);
    return found == all_.end() ? "" : found->second;
  }
  [[nodiscard]] std::optional<std::int64_t> number(const char* name) const {
    return name == nullptr ? std::nullopt : text::to_integer(text(name));
  }
  // The values of those that are set.
  [[nodiscard]] std::string joined(layout::Words names, const char* between) const {
    std::string all;
    for (const std::string_view name : names) {
      if (const std::string value = text(name); !value.empty()) all += (all.empty() ? "" : between) + value;
    }
    return all;
  }

 private:
  const os::Environment& all_;
};

struct JobName {
  std::string id;
  std::string unique;
};

int parent_of(int pid) { return static_cast<int>(proc::ProcessProbe(pid).status().parent); }

// Each node's daemon, which is an ancestor, is told the same address of the launcher.
std::string address_given_to_daemon(int pid, std::string_view flag) {
  for (; pid > 1; pid = parent_of(pid)) {
    const std::vector<std::string> command = os::command_of(pid);
    const auto found = std::ranges::find(command, flag);
    if (command.end() - found > 1) return found[1];
  }
  return "";
}

// Nothing, if the launcher does not say.
std::optional<JobName> name_of_job(const layout::Launcher& launcher, int pid, const Variables& set) {
  const std::string id = set.joined(launcher.id, ".");
  const std::string key = set.joined(launcher.key, "");
  const std::string address =
      launcher.address_flag == nullptr ? "" : address_given_to_daemon(pid, launcher.address_flag);
  if (!address.empty()) return JobName{address.substr(address.rfind(':') + 1), address};
  if (id.empty() && key.empty()) {
    const std::string given = set.text(layout::kJobIdVariable);
    return given.empty() ? std::nullopt : std::optional(JobName{given, given});
  }
  // Spelt as every release does, so that parts of different releases meet, and can say so.
  return JobName{id.empty() ? digest(key).substr(0, 8) : id, id + (launcher.is_scheduler ? "." : "") + key};
}

// By the process that started this node's ranks: the nearest ancestor that does not have this one's rank.
JobName name_on_this_node(const layout::Launcher& launcher, int pid, const Variables& set) {
  const auto has_rank = [&](int process) {
    const os::Environment variables = os::parse_environment(proc::ProcessProbe(process).read("environ"));
    return Variables(variables).number(launcher.rank) == set.number(launcher.rank) &&
           !starts_ranks(os::command_of(process));
  };
  int starter = pid;
  for (int parent = parent_of(pid); parent > 0; parent = parent_of(starter)) {
    starter = parent;
    if (!has_rank(starter)) break;
  }
  const auto stat = proc::parse_stat(proc::ProcessProbe(starter).read("stat"));
  return {std::to_string(starter),
          fmt::format("{} {} {} {}", os::host_name(), proc::own_pid_namespace(), starter, stat ? stat->start_tick : 0)};
}

constexpr std::array kShells{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
bool is_shell(const fs::path& program) { return std::ranges::count(kShells, program.filename().string()) != 0; }
bool is_option(const std::string& word) { return word.starts_with('-'); }

// A requeued job has the same ids again.
constexpr std::string_view kRestartMark = "-restart";
constexpr std::int64_t kMostRestarts = 1'000'000'000;

std::string file_name_safe(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '_'; }, '-');
  return text.substr(0, 64);
}

}  // namespace

Identity identify(int pid, const os::Environment& environment) {
  const Variables set(environment);
  Identity identity;
  identity.key = digest(fmt::format("{} {} {}", os::host_name(), pid, os::unix_time_s()));
  std::string id = set.text("SLURM_JOB_ID");
  std::int64_t restarts = set.number("SLURM_RESTART_COUNT").value_or(0) % kMostRestarts;
  for (const layout::Launcher& launcher : layout::kLaunchers) {
    const auto rank = set.number(launcher.rank);
    const auto size = set.number(launcher.size);
    if (!rank || !size || !set.number(launcher.marker) || *rank < 0 || *rank >= *size || *size > text::kMaxRanks)
      continue;
    const std::optional<JobName> named = name_of_job(launcher, pid, set);
    const JobName job = named ? *named : name_on_this_node(launcher, pid, set);
    identity.launched = true;
    identity.rank = static_cast<int>(*rank);
    identity.size = static_cast<int>(*size);
    identity.spans_nodes = *size > 1 && set.number(launcher.local_size) != size && set.number(launcher.node_count) != 1;
    // Another job may have the same name on another node, or here once this one is over.
    const std::string place = identity.spans_nodes || launcher.key_is_unique ? ""
                              : launcher.key_repeats ? name_on_this_node(launcher, pid, set).unique
                                                     : os::host_name();
    if (*size > 1) identity.key = digest(job.unique + place);
    restarts += set.number(launcher.restarts).value_or(0) % kMostRestarts;
    // A container may give each rank a /dev/shm of its own, and then they meet as nodes do.
    identity.spans_nodes = identity.spans_nodes || (*size > 1 && !set.joined(layout::kImageVariables, "").empty());
    identity.key_is_local = !named && identity.spans_nodes;
    if (id.empty() || launcher.is_scheduler) id = job.id;
    break;
  }
  if (restarts > 0) id += fmt::format("{}{}", kRestartMark, restarts);
  identity.id = file_name_safe(id.empty() ? std::to_string(pid) : id);
  return identity;
}

SlurmId slurm_id_of(const Identity& identity) {
  const std::string id = identity.id.substr(0, identity.id.find(kRestartMark));
  const std::size_t dot = id.find('.');
  return {id.substr(0, dot), dot == std::string::npos ? kBatchStep : id.substr(dot + 1)};
}

const layout::Launcher* launcher_in(const std::vector<std::string>& command) {
  if (command.empty()) return nullptr;
  std::string name = fs::path(command[0]).filename();
  // Some are scripts.
  const auto script = std::find_if_not(command.begin() + 1, command.end(), is_option);
  if ((is_shell(command[0]) || name.starts_with("python")) && script != command.end() && script[-1] != "-c")
    name = fs::path(*script).filename();
  const auto* found = std::ranges::find_if(
      layout::kLaunchers, [&](const layout::Launcher& launcher) { return launcher.programs.contains(name); });
  return found == layout::kLaunchers.end() ? nullptr : found;
}

bool starts_ranks(const std::vector<std::string>& command) {
  return launcher_in(command) != nullptr ||
         (!command.empty() && is_shell(command[0]) && std::all_of(command.begin() + 1, command.end(), is_option));
}

std::string digest(std::string_view text) { return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())); }

}  // namespace memtrace::job
