#include "aggregator/analysis/overview/devices.h"

#include <fmt/core.h>

#include <algorithm>

#include "share/lib/text/rank_list.h"

namespace memtrace::analysis {
namespace {

using DeviceMap = std::map<std::pair<std::string_view, std::string_view>, DeviceOverview>;

DeviceOverview& device_at(DeviceMap& devices, std::string_view host, std::string_view id) {
  DeviceOverview& device = devices[{host, id}];
  device.host = host;
  device.id = id;
  return device;
}

Tenant& tenant_of(DeviceOverview& device, std::int64_t pid) {
  const auto found = std::ranges::find(device.tenants, pid, &Tenant::pid);
  if (found != device.tenants.end()) return *found;
  device.tenants.emplace_back().pid = pid;
  return device.tenants.back();
}

void add_readings(const Rank& rank, DeviceMap& devices) {
  for (const NodeDevice& row : rank.tables.devices) {
    DeviceOverview& device = device_at(devices, rank.host, row.device);
    device.driver = row.driver;
    device.name = row.name;
    device.index = row.index;
    device.part = row.part;
    device.total = row.total;
    device.used = row.used;
    device.peak = std::max(device.peak, row.peak);
  }
  for (const DeviceProcess& row : rank.tables.device_processes) {
    Tenant& tenant = tenant_of(device_at(devices, rank.host, row.device), row.pid);
    if (!row.command.empty()) tenant.command = row.command;
    tenant.counted = row.used;
    tenant.counted_s = row.last_s;
    tenant.counted_peak = std::max(tenant.counted_peak, row.peak);
  }
}

void add_calls(const Rank& rank, const Process& process, DeviceMap& devices) {
  for (const DeviceUse& use : process.tables.device_uses) {
    DeviceOverview& device = device_at(devices, rank.host, use.device);
    if (device.driver.empty()) device.driver = use.driver;
    if (device.name.empty()) device.name = use.name;
    if (!device.total) device.total = use.total;
    Tenant& tenant = tenant_of(device, process.facts.pid);
    tenant.live += use.live;
    tenant.peak += use.peak;
  }
}

}  // namespace

Bytes DeviceOverview::asked() const {
  Bytes sum = 0;
  for (const Tenant& tenant : tenants) sum += tenant.peak;
  return sum;
}

std::optional<Bytes> DeviceOverview::unexplained() const {
  std::optional<Bytes> sum;
  for (const Tenant& tenant : tenants) {
    if (!tenant.rank) continue;
    if (tenant.counted_peak < tenant.peak) return std::nullopt;  // its peak fell between two readings
    sum = sum.value_or(0) + tenant.counted_peak.value_or(0) - tenant.peak;
  }
  return sum;
}

std::string DeviceOverview::label() const {
  if (index && part) return fmt::format("{} device {}.{}", driver, *index, *part);
  return index ? fmt::format("{} device {}", driver, *index) : fmt::format("{} device {}", driver, id);
}

std::vector<DeviceOverview> devices_of(const Job& job) {
  std::vector<const Rank*> watchers;
  for (const auto& [number, rank] : job.ranks) {
    if (!rank.tables.devices.empty()) watchers.push_back(&rank);
  }
  std::ranges::stable_sort(watchers, {}, [](const Rank* rank) { return rank->facts.end_s; });
  DeviceMap found;
  for (const Rank* rank : watchers) add_readings(*rank, found);

  // The driver's pids are ours if one is the job's, or if each is that of some process here.
  std::map<std::pair<std::string_view, std::int64_t>, std::pair<int, const Process*>> own;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) own[{rank.host, process.facts.pid}] = {number, &process};
    if (rank.is_outline()) own[{rank.host, rank.pid()}] = {number, &rank.main()};
  }
  for (auto& [key, device] : found) {
    const std::string_view host = device.host;
    device.has_counts = std::ranges::any_of(device.tenants,
                                            [&](const Tenant& each) {
                                              return own.contains({host, each.pid});
                                            }) ||
                        std::ranges::none_of(device.tenants, [](const Tenant& each) { return each.command.empty(); });
    if (!device.has_counts) device.tenants.clear();
  }
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) add_calls(rank, process, found);
  }

  std::vector<DeviceOverview> devices;
  for (auto& [key, device] : found) {
    for (Tenant& tenant : device.tenants) {
      const auto owner = own.find({device.host, tenant.pid});
      if (owner == own.end()) continue;
      tenant.rank = owner->second.first;
      tenant.command = owner->second.second->facts.command;
      if (std::ranges::count(device.ranks, *tenant.rank) == 0) device.ranks.push_back(*tenant.rank);
    }
    std::ranges::sort(device.ranks);
    std::ranges::stable_sort(device.tenants, std::greater(),
                             [](const Tenant& each) { return std::max(each.peak, each.counted_peak.value_or(0)); });
    devices.push_back(std::move(device));
  }
  std::ranges::stable_sort(devices, {}, [](const DeviceOverview& each) {
    return std::tuple(each.host, each.driver, each.index, each.part);
  });
  return devices;
}

std::optional<std::string> crowding_warning(const std::vector<DeviceOverview>& devices) {
  struct Group {
    std::vector<const DeviceOverview*> used;
    int idle = 0;
  };
  std::map<std::pair<std::string_view, std::string_view>, Group> groups;
  for (const DeviceOverview& device : devices) {
    Group& group = groups[{device.host, device.driver}];
    if (!device.ranks.empty()) group.used.push_back(&device);
    if (device.tenants.empty() && device.peak <= device.total.value_or(0) / 10) ++group.idle;
  }
  std::vector<int> crowded;
  for (const auto& [key, group] : groups) {
    if (group.used.size() == 1 && group.used[0]->ranks.size() > 1 && group.idle > 0)
      crowded.insert(crowded.end(), group.used[0]->ranks.begin(), group.used[0]->ranks.end());
  }
  if (crowded.empty()) return std::nullopt;
  std::ranges::sort(crowded);
  return fmt::format(
      "{} all use one device of their node, while another is idle. Choose each rank's device by its local rank",
      text::ranks_phrase(crowded));
}

}  // namespace memtrace::analysis
