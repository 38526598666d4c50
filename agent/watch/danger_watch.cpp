#include "agent/watch/danger_watch.h"

#include <fmt/core.h>
#include <unistd.h>

#include "share/lib/os/clock.h"
#include "share/lib/text/units.h"

namespace memtrace::agent {
namespace {

constexpr double kGroupsEveryS = 5;
constexpr double kDeafS = 0.5;
constexpr Bytes kRoomForHelper = 64 << 20;

}  // namespace

DangerWatch::DangerWatch(RankRecord& record, const proc::LimitProbe& probe, std::int64_t ranks)
    : record_(record),
      probe_(probe),
      gauge_(probe.groups()),
      sense_(ranks, std::min<std::int64_t>(ranks, sysconf(_SC_NPROCESSORS_CONF))) {}

Danger DangerWatch::read() const {
  const Danger by_kernel = gauge_.read();
  for (const Limits& limits : record_.tables.limits) {
    const Bytes room = std::max<Bytes>(0, limits.limit - job_);
    if ((limits.source == LimitSource::given || limits.source == LimitSource::slurm) && room < by_kernel.room)
      return {.limit = limits.limit, .source = limits.source, .used = job_, .room = room};
  }
  return by_kernel;
}

DangerSense::Order DangerWatch::work(double now_s) {
  // From half of the wait on, so that as a rule it shares the wakeup of a reading.
  const bool is_signalled = !deaf_until_s_ && gauge_.take_signal();
  if (now_s < looked_s_ + wait_s_ / 2 && !is_signalled) return DangerSense::Order::none;
  if (is_signalled) deaf_until_s_ = now_s + kDeafS;
  if (deaf_until_s_ && now_s >= *deaf_until_s_) {
    deaf_until_s_.reset();
    gauge_.listen();
  }
  if (now_s >= next_limits_s_) {
    next_limits_s_ = now_s + kGroupsEveryS;
    gauge_.read_limits();
  }
  const double began_s = os::thread_cpu_s();
  Danger now = read();
  now.time_s = looked_s_ = now_s;
  const DangerSense::Order order = sense_.look(now, record_.tables.dangers);
  const double cost_s = os::thread_cpu_s() - began_s;
  wait_s_ = sense_.wait_s(std::min(cost_s, std::exchange(cost_s_, cost_s)));

  if (order != DangerSense::Order::none) find_neighbours(now_s);
  if (const auto high = is_signalled ? gauge_.throttle() : std::nullopt) {
    record_.warn(
        fmt::format("it reached its control group's memory.high of {}, where the kernel slows it down or swaps "
                    "it out. Ask for more memory",
                    text::format_size(*high)));
  }
  return order;
}

// Only if most of the memory is another's.
void DangerWatch::find_neighbours(double now_s) {
  const std::vector<Danger>& dangers = record_.tables.dangers;
  if (dangers.empty() || dangers[0].used < 2 * job_) return record_.tables.neighbours.clear();
  if (now_s < next_neighbours_s_) return;
  const double began_s = os::thread_cpu_s();
  Limits limits;
  std::tie(limits.limit, limits.source) = std::tie(dangers[0].limit, dangers[0].source);
  record_.tables.neighbours = probe_.neighbours(limits);
  next_neighbours_s_ = now_s + 100 * (os::thread_cpu_s() - began_s);
}

bool DangerWatch::is_tight() const {
  return !record_.tables.dangers.empty() && record_.tables.dangers[0].room < kRoomForHelper;
}

void DangerWatch::finish() {
  if (record_.facts.failed() || record_.facts.end.kind == EndKind::lost) return;
  record_.tables.dangers.clear();
  record_.tables.neighbours.clear();
}

}  // namespace memtrace::agent
