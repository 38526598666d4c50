#include "agent/telemetry/telemetry.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cmath>

#include "share/lib/os/clock.h"
#include "share/lib/protocol/settings.h"

namespace memtrace::agent {
namespace {

constexpr double kDefaultHz = 50;
constexpr double kTakeOverS = 0.25;
constexpr double kWaitForMonitorS = 0.5;

bool asks_for_any(const wire::Settings& settings, std::initializer_list<protocol::Probe> probes) {
  return std::ranges::any_of(probes, [&](protocol::Probe probe) { return protocol::asks_for(settings, probe); });
}

bool asks_for_node(const wire::Settings& settings) {
  return asks_for_any(settings, {protocol::Probe::network, protocol::Probe::node_cpu, protocol::Probe::node_mem});
}

}  // namespace

Telemetry::Telemetry(const wire::Launch& launch, const fs::path& job_folder, RankWatch& watch)
    : launch_(launch), lock_path_(job_folder / "node.lock"), record_(watch.record()) {
  if (asks_for_any(launch.settings(), {protocol::Probe::cpu, protocol::Probe::mem, protocol::Probe::disk}))
    rank_.emplace(launch, watch);
}

// A job that uses no device starts no monitor, unless the user has asked for one.
void Telemetry::follow_node(double now_s, std::uint32_t drivers) {
  const wire::Settings& settings = launch_.settings();
  const bool watches_all =
      launch_.job().mode() == name_of(Mode::system) || settings.drivers_named() || !settings.devices().empty();
  const std::uint32_t wanted = (watches_all ? layout::kAllDrivers : drivers) & ~settings.drivers_off();
  if (!node_ && (wanted != 0 || asks_for_node(settings)) && now_s >= next_try_s_) {
    next_try_s_ = now_s + kTakeOverS;
    auto lock = os::Descriptor::open(lock_path_, O_RDWR | O_CREAT);
    if (lock.try_lock(LOCK_EX)) node_.emplace(NodeRole{std::move(lock), {settings, record_}, {settings, record_}});
  }
  has_watched_node_ |= node_.has_value();
  if (node_) node_->devices.follow(wanted, drivers, now_s);
}

double Telemetry::work(double now_s, std::uint32_t drivers) {
  follow_node(now_s, drivers);
  if (!rank_ && !(node_ && asks_for_node(launch_.settings()))) return INFINITY;
  if (now_s < next_reading_s_) return next_reading_s_;
  if (rank_) rank_->read(now_s);
  if (node_) node_->load.read(now_s);
  const double period_s = 1 / (launch_.settings().probe_hz() > 0 ? launch_.settings().probe_hz() : kDefaultHz);
  // All of a node's agents wake at the same moments, which costs less and disturbs the ranks at once, not in turn.
  next_reading_s_ = (std::round(now_s / period_s) + 1) * period_s;
  return next_reading_s_;
}

void Telemetry::publish() {
  if (node_) node_->load.publish();
  if (rank_ || node_) record_.gauges.write_to(record_.tables);
}

void Telemetry::finish(std::uint32_t drivers) {
  next_try_s_ = next_reading_s_ = 0;
  if (rank_) rank_->finish(os::now_s());
  if (node_) node_->load.read(os::now_s());
  // Who else was on the device is the first question after a refusal.
  const bool was_refused = std::ranges::any_of(record_.processes, [](const auto& process) {
    return std::ranges::any_of(process.second.tables.failures,
                               [](const Failure& failure) { return is_on_device(failure.kind); });
  });
  if (node_ || was_refused) follow_node(os::now_s(), drivers);
  if (node_ && (was_refused || launch_.job().mode() == name_of(Mode::system)))
    node_->devices.wait(os::now_s() + kWaitForMonitorS);
  publish();
  rank_.reset();
  node_.reset();
}

}  // namespace memtrace::agent
