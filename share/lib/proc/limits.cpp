#include "share/lib/proc/limits.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "share/lib/os/process.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/units.h"

namespace memtrace::proc {

std::optional<Bytes> slurm_limit(const os::Environment& variables) {
  const auto number = [&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? 0
                                    : std::clamp<std::int64_t>(text::to_integer(found->second).value_or(0), 0, 1 << 26);
  };
  const std::int64_t per_node = number("SLURM_MEM_PER_NODE");
  const std::int64_t mebibytes = per_node > 0 ? per_node : number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE");
  return mebibytes > 0 && mebibytes < std::int64_t{1} << 40 ? std::optional(mebibytes << 20) : std::nullopt;
}

NodeMemory node_memory(const fs::path& root) {
  const std::string memory = os::read_file(root / "proc/meminfo").value_or("");
  const auto figure = [&](std::string_view name) { return field_in(memory, name).value_or(0) * 1024; };
  return {figure("MemTotal:"),
          field_in(memory, "MemAvailable:") ? figure("MemAvailable:")
                                            : figure("MemFree:") + figure("Active(file):") + figure("Inactive(file):"),
          figure("SwapFree:")};
}

LimitProbe::LimitProbe(std::int64_t pid, Bytes given, fs::path root)
    : pid_(pid), given_(given), root_(std::move(root)), groups_(pid, root_) {
  from_slurm_ = slurm_limit(os::parse_environment(os::read_file(proc("environ")).value_or("")));
}

fs::path LimitProbe::proc(std::string_view name) const { return root_ / "proc" / std::to_string(pid_) / name; }

std::optional<LimitedGroup> LimitProbe::tightest_group() const {
  const std::vector<LimitedGroup> limited = groups_.limited();
  return limited.empty() ? std::nullopt : std::optional(limited.back());
}

Limits LimitProbe::read(std::optional<Bytes> asked_of_slurm) const {
  const NodeMemory node = node_memory(root_);
  Limits limits;
  limits.limit = node.total;
  limits.source = LimitSource::node;
  limits.used = std::max<Bytes>(0, node.total - node.available);

  const auto group = tightest_group();
  const bool binds = group && group->limit < limits.limit;
  if (!groups_.folders().empty()) {
    const fs::path& folder = binds ? group->folder : groups_.folders().front();
    limits.page_cache = groups_.page_cache(folder);
    if (binds) {
      const auto charged = groups_.charged(folder);
      limits.limit = group->limit;
      limits.source = LimitSource::cgroup;
      limits.used = charged ? std::optional(std::max<Bytes>(0, *charged - *limits.page_cache)) : std::nullopt;
    }
  }
  // These two bound the job alone.
  const Bytes request = from_slurm_.value_or(asked_of_slurm.value_or(limits.limit));
  if (given_ > 0 || request < limits.limit) {
    limits.limit = given_ > 0 ? given_ : request;
    limits.source = given_ > 0 ? LimitSource::given : LimitSource::slurm;
    limits.used.reset();
  }
  limits.address_limit = field_in(proc("limits"), "Max address space");
  limits.max_mappings = number_in(root_ / "proc/sys/vm/max_map_count");
  if (struct statvfs shm{}; statvfs((root_ / "dev/shm").c_str(), &shm) == 0 && shm.f_blocks != 0) {
    limits.shm_size = shm.f_blocks * shm.f_frsize;
    limits.shm_free = shm.f_bavail * shm.f_frsize;
  }
  limits.oom_counter = group_oom_kills() ? "cgroup" : oom_kills() ? "node" : "";
  return limits;
}

// A kill is counted in its victim's own group, whichever limit was reached.
std::optional<std::int64_t> LimitProbe::group_oom_kills() const {
  if (groups_.folders().empty()) return std::nullopt;
  return field_in(groups_.events_file(groups_.folders().front()), "oom_kill");
}

std::optional<std::int64_t> LimitProbe::oom_kills() const {
  const auto in_group = group_oom_kills();
  return in_group ? in_group : field_in(root_ / "proc/vmstat", "oom_kill");
}

std::vector<Neighbour> LimitProbe::neighbours(const Limits& limits) const {
  std::set<std::string> pids;
  std::vector<LimitedGroup> groups = groups_.limited();
  for (const LimitedGroup& throttled : groups_.limited(true)) groups.push_back(throttled);
  if (const auto group = std::ranges::find(groups, limits.limit, &LimitedGroup::limit);
      group != groups.end() && limits.source == LimitSource::cgroup) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(group->folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename() != "cgroup.procs") continue;
      std::istringstream words(os::read_file(entry->path()).value_or(""));
      for (std::string pid; words >> pid;) pids.insert(pid);
    }
  } else if (limits.source == LimitSource::node) {
    for (const std::string& name : os::names_in(root_ / "proc")) pids.insert(name);
  }
  std::vector<Neighbour> found;
  for (const std::string& name : pids) {
    const auto pid = text::to_integer(name);
    if (!pid) continue;
    const ProcessStatus status = parse_status(os::read_file(root_ / "proc" / name / "status").value_or(""));
    if (status.memory && status.memory->anonymous > limits.limit / 100)
      found.push_back({*pid, status.name, status.memory->anonymous});
  }
  std::ranges::sort(found, std::greater(), &Neighbour::anonymous);
  found.resize(std::min<std::size_t>(found.size(), 100));
  return found;
}

}  // namespace memtrace::proc
