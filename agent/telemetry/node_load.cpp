#include "agent/telemetry/node_load.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "share/lib/os/clock.h"
#include "share/lib/proc/load.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/protocol/settings.h"
#include "share/lib/text/units.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kLongestFile = 4 << 20;
constexpr std::size_t kMaxInterfaces = 64;
constexpr std::size_t kMaxProcesses = 4096;
// A scan of the processes waits this many times its cost, and the first few less.
constexpr double kScanPacing = 1000;
constexpr double kEarlyScanPacing = 250;
constexpr int kEarlyScans = 8;

os::Descriptor open_if(bool wanted, const fs::path& path) {
  return wanted ? os::Descriptor::open(path, O_RDONLY) : os::Descriptor();
}

}  // namespace

NodeLoad::NodeLoad(const wire::Settings& settings, RankRecord& record, const fs::path& root)
    : settings_(settings),
      record_(record),
      root_(root),
      cpu_(open_if(protocol::asks_for(settings, protocol::Probe::node_cpu), root / "proc/stat")),
      memory_(open_if(protocol::asks_for(settings, protocol::Probe::node_mem), root / "proc/meminfo")),
      network_(open_if(protocol::asks_for(settings, protocol::Probe::network), root / "proc/net/dev")) {
  if (settings.probes() != 0)
    record.gauges.observe({gauge::kNodeCores, gauge::kNumber}, os::now_s(),
                          static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)));
}

void NodeLoad::read(double now_s) {
  if (cpu_) read_cpu(now_s);
  if (memory_) read_memory(now_s);
  if (network_) read_network(now_s);
  if ((cpu_ || memory_) && now_s >= next_scan_s_) read_processes(now_s);
}

void NodeLoad::read_cpu(double now_s) {
  std::array<char, 256> line{};  // the first, which sums the cores
  if (pread(cpu_.get(), line.data(), line.size() - 1, 0) < 4) return;
  std::vector<std::int64_t> given = proc::numbers_in(line.data() + 3, 8);
  if (given.size() < 8) return;
  given[1] += given[0];  // niced time is the user's too
  std::array<double, 7> passed{};
  for (std::size_t part = 0; part < passed.size(); ++part)
    passed[part] = std::max(0.0, static_cast<double>(given[part + 1]) - ticks_[part]);
  const double all = std::accumulate(passed.begin(), passed.end(), 0.0);
  for (std::size_t part = 0; all > 0 && ticks_ != decltype(ticks_){} && part < passed.size(); ++part)
    record_.gauges.observe({gauge::kNodeCpu[part], gauge::kPercent}, now_s, 100 * passed[part] / all);
  std::copy(given.begin() + 1, given.end(), ticks_.begin());
}

void NodeLoad::read_memory(double now_s) {
  const std::string text = memory_.read_all(kLongestFile).value_or("");
  for (const auto& [name, kernel_name] : gauge::kNodeMemory) {
    if (const auto value = proc::parse_field(text, kernel_name))
      record_.gauges.observe({name, kernel_name.starts_with("HugePages") ? gauge::kNumber : gauge::kInBytes}, now_s,
                             static_cast<double>(*value));
  }
}

void NodeLoad::read_network(double now_s) {
  const std::string text = network_.read_all(kLongestFile).value_or("");
  for (const auto& [name, received, sent] : proc::parse_interfaces(text)) {
    if (std::ranges::count(interfaces_, name) == 0) {
      if (interfaces_.size() == kMaxInterfaces) continue;
      interfaces_.emplace_back(name);
      const std::int64_t megabits =
          text::to_integer(os::read_file(root_ / "sys/class/net" / name / "speed").value_or("")).value_or(0);
      if (megabits > 0)
        record_.gauges.observe({gauge::kLinkSpeed, gauge::kPerSecond, name}, now_s,
                               static_cast<double>(megabits) * 1e6 / 8);
    }
    record_.gauges.count({gauge::kReceived, gauge::kPerSecond, name}, now_s, static_cast<double>(received));
    record_.gauges.count({gauge::kSent, gauge::kPerSecond, name}, now_s, static_cast<double>(sent));
  }
}

void NodeLoad::read_process(const std::string& pid, double now_s) {
  const fs::path folder = root_ / "proc" / pid;
  const auto stat = proc::parse_stat(os::read_file(folder / "stat").value_or(""));
  if (!stat) return;
  const std::int64_t number = text::to_integer(pid).value_or(0);
  // One that has begun since the last scan has used all of its time since then.
  const bool is_young = last_scan_s_ != 0;
  const auto [entry, is_new] = processes_.try_emplace(
      {number, stat->start_tick}, Seen{{number, "", is_young ? last_scan_s_ : now_s}, is_young ? 0 : stat->cpu_s});
  NodeProcess& row = entry->second.row;
  row.command = stat->name;
  row.to_s = now_s;
  row.cpu_s = stat->cpu_s - entry->second.first_cpu_s;
  row.virtual_size = std::max(row.virtual_size, stat->virtual_size);
  if (stat->resident <= row.resident) return;
  row.resident = stat->resident;
  const std::vector<std::int64_t> pages = proc::numbers_in(os::read_file(folder / "statm").value_or(""), 3);
  if (pages.size() == 3) row.shared = std::min(pages[2], std::int64_t{1} << 40) * getpagesize();
}

void NodeLoad::read_processes(double now_s) {
  const double began_s = os::thread_cpu_s();
  for (const std::string& name : settings_.probed_pid() != 0 ? std::vector{std::to_string(settings_.probed_pid())}
                                                             : os::names_in(root_ / "proc")) {
    if (std::isdigit(static_cast<unsigned char>(name[0])) != 0) read_process(name, now_s);
  }
  if (processes_.size() > kMaxProcesses) {
    std::erase_if(processes_, [&](const auto& entry) {
      const NodeProcess& row = entry.second.row;
      return row.to_s < now_s && (processes_.size() > 2 * kMaxProcesses || (row.cpu_s < 1 && row.resident < 64 << 20));
    });
  }
  last_scan_s_ = now_s;
  next_scan_s_ = now_s + (++scans_ <= kEarlyScans ? kEarlyScanPacing : kScanPacing) * (os::thread_cpu_s() - began_s);
}

void NodeLoad::publish() {
  std::vector<NodeProcess>& rows = record_.tables.node_processes;
  rows.clear();
  for (const auto& [key, seen] : processes_) {
    if (seen.row.resident > 0 || seen.row.cpu_s > 0) rows.push_back(seen.row);  // not the kernel's idle threads
  }
}

}  // namespace memtrace::agent
