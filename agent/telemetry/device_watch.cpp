#include "agent/telemetry/device_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/proc/proc.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/protocol/codec.h"

namespace memtrace::agent {
namespace {

using layout::Driver;

constexpr double kSilenceS = 10;
constexpr std::size_t kMaxDeviceProcesses = 256;

std::optional<Bytes> if_given(bool is_given, Bytes bytes) { return is_given ? std::optional(bytes) : std::nullopt; }

}  // namespace

void DeviceWatch::follow(std::uint32_t drivers, std::uint32_t in_use, double now_s) {
  for (const layout::DriverFacts& facts : known_) {
    const Driver driver = facts.driver;
    if (facts.monitor == nullptr || (drivers & layout::bit_of(driver)) == 0) continue;
    const auto [entry, is_new] = monitors_.try_emplace(driver);
    Monitor& monitor = entry->second;
    if (is_new) try {
        auto [ours, theirs] = os::Descriptor::packet_pair();
        monitor = {std::move(ours), now_s, false, settings_.drivers_named() || (in_use & layout::bit_of(driver)) != 0};
        os::start_detached(
            {os::installed("libexec/memtrace/memtrace-devices"), {facts.name}, {theirs.get(), -1, -1, -1, -1}});
      } catch (const std::system_error& error) {
        give_up(driver, monitor, error.what());
      }
    hear(driver, monitor, now_s);
  }
}

void DeviceWatch::wait(double deadline_s) {
  for (auto& [driver, monitor] : monitors_) {
    if (monitor.socket && !monitor.has_answered && monitor.socket.readable_by(deadline_s))
      hear(driver, monitor, os::now_s());
  }
}

void DeviceWatch::hear(Driver driver, Monitor& monitor, double now_s) {
  while (monitor.socket && monitor.socket.readable_by(0)) {
    const auto readings = protocol::parse<wire::DeviceReadings>(monitor.socket.receive());
    if (!readings) return give_up(driver, monitor, "it crashed");
    if (readings->is_absent() && !monitor.is_expected) monitor.socket = os::Descriptor();
    if (monitor.socket && !readings->problem().empty()) return give_up(driver, monitor, readings->problem());
    for (const auto& device : readings->devices()) {
      if (settings_.devices().empty() || std::ranges::count(settings_.devices(), device.index()) != 0)
        take(driver, device, readings->time_s());
    }
    monitor.heard_s = now_s;
    monitor.has_answered = true;
  }
  if (monitor.socket && now_s > monitor.heard_s + kSilenceS)
    give_up(driver, monitor, fmt::format("it did not answer for {} s", kSilenceS));
}

void DeviceWatch::give_up(Driver driver, Monitor& monitor, const std::string& problem) {
  monitor.socket = os::Descriptor();
  record_.warn(fmt::format("the devices' totals from {} {}: {}. The job's own calls are recorded all the same",
                           known_[static_cast<std::size_t>(driver)].monitor,
                           monitor.has_answered ? "stop early" : "are missing", problem));
}

void DeviceWatch::take(Driver driver, const wire::DeviceReadings::Device& reading, double time_s) {
  std::vector<NodeDevice>& devices = record_.tables.devices;
  auto device = std::ranges::find(devices, reading.id(), &NodeDevice::device);
  if (device == devices.end())
    device = devices.insert(
        device, {reading.id(), reading.index(), known_[static_cast<std::size_t>(driver)].name, reading.name()});
  if (reading.has_part()) device->part = reading.part();
  device->total = if_given(reading.has_total(), reading.total());
  device->used = if_given(reading.has_used(), reading.used());
  device->peak = std::max(device->peak, device->used);
  Gauges& gauges = record_.gauges;
  if (reading.has_used())
    gauges.observe({gauge::kDeviceUsed, gauge::kInBytes, reading.id()}, time_s, static_cast<double>(reading.used()));
  if (reading.has_busy_percent())
    gauges.observe({gauge::kDeviceBusy, gauge::kPercent, reading.id()}, time_s, reading.busy_percent());

  std::vector<DeviceProcess>& rows = record_.tables.device_processes;
  for (const auto& process : reading.processes()) {
    auto row = std::ranges::find_if(
        rows, [&](const DeviceProcess& each) { return each.pid == process.pid() && each.device == reading.id(); });
    if (row == rows.end()) {
      if (rows.size() == kMaxDeviceProcesses) rows.erase(std::ranges::min_element(rows, {}, &DeviceProcess::last_s));
      row = rows.insert(rows.end(), {reading.id(), process.pid(), proc::ProcessProbe(process.pid()).status().name});
    }
    row->last_s = time_s;
    row->used = if_given(process.has_used(), process.used());
    row->peak = std::max(row->peak, row->used);
    if (process.has_used())
      gauges.observe({gauge::kDeviceProcess, gauge::kInBytes, fmt::format("{} {}", reading.id(), process.pid())},
                     time_s, static_cast<double>(process.used()));
  }
}

}  // namespace memtrace::agent
