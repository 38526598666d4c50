#include "share/lib/proc/limits.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "share/lib/os/process.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/units.h"

namespace memtrace::proc {
namespace {

std::optional<std::int64_t> number_in(const fs::path& file) {
  return text::to_integer(os::read_file(file).value_or(""));
}

// The first word after `name`, on the line that starts with it.
std::optional<std::int64_t> field_in(const std::string& text, std::string_view name) {
  const std::size_t line = ("\n" + text).find("\n" + std::string(name) + " ");
  std::string word;
  if (line != std::string::npos) std::istringstream(text.substr(line + name.size(), 64)) >> word;
  const auto number = text::to_integer(word);
  return number >= 0 && number < std::int64_t{1} << 50 ? number : std::nullopt;
}

std::optional<std::int64_t> field_in(const fs::path& file, std::string_view name) {
  return field_in(os::read_file(file).value_or(""), name);
}

}  // namespace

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

LimitProbe::LimitProbe(std::int64_t pid, Bytes given, fs::path root)
    : pid_(pid), given_(given), root_(std::move(root)) {
  find_groups();
  from_slurm_ = slurm_limit(os::parse_environment(os::read_file(proc("environ")).value_or("")));
}

fs::path LimitProbe::proc(std::string_view name) const { return root_ / "proc" / std::to_string(pid_) / name; }

// A container may show only the top of the path, so the folders that are missing are passed over.
void LimitProbe::find_groups() {
  std::optional<fs::path> path;
  std::istringstream lines(os::read_file(proc("cgroup")).value_or(""));
  for (std::string line; version_2_ && std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    version_2_ = controllers.find(",memory,") == std::string::npos;
    if (!version_2_ || controllers == ",,") path = fs::path(line.substr(second + 1)).relative_path();
  }
  const fs::path mount = root_ / (version_2_ ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
  for (; path; path = path->empty() ? std::nullopt : std::optional(path->parent_path())) {
    if (std::error_code ignored; fs::exists(mount / *path / "memory.stat", ignored)) groups_.push_back(mount / *path);
  }
}

std::optional<LimitProbe::Group> LimitProbe::tightest_group() const {
  std::optional<Group> tightest;
  for (const fs::path& folder : groups_) {
    const auto limit = number_in(folder / (version_2_ ? "memory.max" : "memory.limit_in_bytes"));
    // Of equal limits the outer binds, as more processes share it.
    if (limit > 0 && (!tightest || *limit <= tightest->limit)) tightest = {folder, *limit};
  }
  return tightest;
}

Limits LimitProbe::read(std::optional<Bytes> asked_of_slurm) const {
  const std::string memory = os::read_file(root_ / "proc/meminfo").value_or("");
  const auto from_node = [&](std::string_view name) { return field_in(memory, name).value_or(0) * 1024; };
  Limits limits;
  limits.limit = from_node("MemTotal:");
  limits.source = LimitSource::node;
  const Bytes node_cache = from_node("Active(file):") + from_node("Inactive(file):");
  const Bytes available =
      field_in(memory, "MemAvailable:") ? from_node("MemAvailable:") : from_node("MemFree:") + node_cache;
  limits.used = std::max<Bytes>(0, limits.limit - available);

  const auto group = tightest_group();
  const bool binds = group && group->limit < limits.limit;
  if (!groups_.empty()) {
    const fs::path& folder = binds ? group->folder : groups_.front();
    const std::string figures = os::read_file(folder / "memory.stat").value_or("");
    const std::string prefix = version_2_ ? "" : "total_";
    limits.page_cache =
        field_in(figures, prefix + "active_file").value_or(0) + field_in(figures, prefix + "inactive_file").value_or(0);
    if (binds) {
      const auto charged = number_in(folder / (version_2_ ? "memory.current" : "memory.usage_in_bytes"));
      limits.limit = group->limit;
      limits.source = LimitSource::cgroup;
      limits.used = charged >= 0 ? std::optional(std::max<Bytes>(0, *charged - *limits.page_cache)) : std::nullopt;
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
  if (groups_.empty()) return std::nullopt;
  return field_in(groups_.front() / (version_2_ ? "memory.events" : "memory.oom_control"), "oom_kill");
}

std::optional<std::int64_t> LimitProbe::oom_kills() const {
  const auto in_group = group_oom_kills();
  return in_group ? in_group : field_in(root_ / "proc/vmstat", "oom_kill");
}

std::vector<Neighbour> LimitProbe::neighbours(const Limits& limits) const {
  std::set<std::string> pids;
  if (const auto group = tightest_group(); group && limits.source == LimitSource::cgroup) {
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
