#include "agent/telemetry/rank_load.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "share/lib/os/clock.h"
#include "share/lib/proc/load.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/protocol/launch_mode.h"
#include "share/lib/protocol/settings.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kShortFile = 4096;

}  // namespace

RankLoad::RankLoad(const wire::Launch& launch, RankWatch& watch)
    : settings_(launch.settings()), watch_(watch), gauges_(watch.record().gauges) {
  if (launch.supervised() && !protocol::joined_running(launch))
    take({}, launch.started_s());  // the program began after that
}

void RankLoad::Totals::add_io(std::string_view text) {
  for (std::size_t index = 0; index < io.size(); ++index)
    io[index] += static_cast<double>(proc::parse_field(text, gauge::kIo[index].kernel_name).value_or(0));
}

void RankLoad::read(double now_s) {
  for (const std::int64_t pid : watch_.pids()) {
    if (files_.contains(pid)) continue;
    const proc::ProcessProbe probe(pid);
    Files files{probe.open("stat"),
                protocol::asks_for(settings_, protocol::Probe::disk) ? probe.open("io") : os::Descriptor()};
    if (clock_getcpuclockid(static_cast<pid_t>(pid), &files.clock) == 0) files_.emplace(pid, std::move(files));
    if (files_.contains(pid) && protocol::asks_for(settings_, protocol::Probe::disk) && !files_.at(pid).io)
      watch_.record().warn(
          "the I/O of a process cannot be read, as it is another user's or the kernel does not count it, so its disk "
          "figures are too low");
  }
  Totals totals;
  Bytes resident = 0;
  std::erase_if(files_, [&](const auto& entry) {
    const Files& files = entry.second;
    const auto stat = proc::parse_stat(files.stat.read_all(kShortFile).value_or(""));
    timespec used{};  // finer than the ticks of `stat`
    if (!stat || clock_gettime(files.clock, &used) != 0) return true;
    totals.cpu_s += static_cast<double>(used.tv_sec) + seconds(used.tv_nsec) + stat->reaped_cpu_s;
    resident += stat->resident;
    if (files.io) totals.add_io(files.io.read_all(kShortFile).value_or(""));
    return false;
  });
  if (resident == 0) return;
  take(totals, now_s);
  if (protocol::asks_for(settings_, protocol::Probe::mem))
    gauges_.observe({gauge::kMemory, gauge::kInBytes}, now_s, static_cast<double>(resident));
  if (protocol::asks_for(settings_, protocol::Probe::cpu) && now_s >= next_cores_s_) find_cores(now_s);
}

void RankLoad::finish(double now_s) {
  const auto& words = watch_.exit_snapshot();
  const auto stat = words ? proc::parse_stat(text_in(words->proc_stat)) : std::nullopt;
  if (!stat) return;
  Totals totals{stat->cpu_s + stat->reaped_cpu_s};
  totals.add_io(text_in(words->proc_io));
  take(totals, now_s);
}

void RankLoad::take(const Totals& totals, double now_s) {
  highest_.cpu_s = std::max(highest_.cpu_s, totals.cpu_s);
  if (protocol::asks_for(settings_, protocol::Probe::cpu))
    gauges_.count({gauge::kCpu, gauge::kPercent}, now_s, 100 * highest_.cpu_s);
  for (std::size_t index = 0; protocol::asks_for(settings_, protocol::Probe::disk) && index < totals.io.size();
       ++index) {
    highest_.io[index] = std::max(highest_.io[index], totals.io[index]);
    gauges_.count({gauge::kIo[index].name, gauge::kPerSecond}, now_s, highest_.io[index]);
  }
}

// It reads a file for each thread, so it is paced by its cost.
void RankLoad::find_cores(double now_s) {
  const double began_s = os::thread_cpu_s();
  for (const auto& [pid, files] : files_) {
    const fs::path threads = fmt::format("/proc/{}/task", pid);
    for (const std::string& thread : os::names_in(threads)) {
      if (const auto stat = proc::parse_stat(os::read_file(threads / thread / "stat").value_or("")))
        cores_.insert(stat->core);
    }
  }
  gauges_.observe({gauge::kCores, gauge::kNumber}, now_s, static_cast<double>(cores_.size()));
  next_cores_s_ = now_s + 2000 * (os::thread_cpu_s() - began_s);
}

}  // namespace memtrace::agent
