#include "aggregator/analysis/overview/telemetry.h"

#include <algorithm>

#include "share/lib/profile/gauge_names.h"

namespace memtrace::analysis {
namespace {

constexpr int kOfNode = -1;

void join(Gauge& whole, const Gauge& part) {
  const double whole_s = whole.to_s - whole.from_s;
  const double part_s = part.to_s - part.from_s;
  const double from_s = std::min(whole.from_s, part.from_s);
  const double to_s = std::max(whole.to_s, part.to_s);
  // Nothing is counted in the gap between two agents.
  const double span_s = whole.unit == gauge::kPerSecond ? to_s - from_s : whole_s + part_s;
  if (span_s > 0 && whole.name != gauge::kLinkSpeed) whole.mean = (whole.mean * whole_s + part.mean * part_s) / span_s;
  if (part.count > whole.count) whole.p98 = part.p98;
  if (part.to_s > whole.to_s) whole.last = part.last;
  whole.min = std::min(whole.min, part.min);
  whole.max = std::max(whole.max, part.max);
  whole.count += part.count;
  whole.from_s = from_s;
  whole.to_s = to_s;
}

void add_gauges(int number, const Rank& rank, HostLoad& load) {
  const std::vector<Gauge>& gauges = rank.tables.gauges;
  const auto has_traffic = [&](const Gauge& each) {
    return std::ranges::any_of(gauges, [&](const Gauge& other) {
      return other.subject == each.subject && other.name != gauge::kLinkSpeed && other.max > 0;
    });
  };
  std::map<std::int64_t, std::size_t> places;
  for (const Gauge& each : gauges) {
    if (each.count == 0 || (each.name.starts_with("net_") && !has_traffic(each))) continue;
    const bool of_node = gauge::is_of_node(each.name);
    const auto [entry, is_new] = load.index.try_emplace(
        {of_node ? std::string_view(rank.host) : "", of_node ? kOfNode : number, each.name, each.subject},
        load.readings.size());
    if (is_new) load.readings.push_back({rank.host, of_node ? std::nullopt : std::optional(number), each, {}});
    if (!is_new) join(load.readings[entry->second].gauge, each);
    places[&each - gauges.data()] = entry->second;
  }
  for (const GaugeSample& sample : rank.tables.gauge_samples) {
    if (const auto place = places.find(sample.gauge); place != places.end())
      load.readings[place->second].samples.push_back(sample);
  }
}

void join(NodeProcess& whole, const NodeProcess& part) {
  whole.from_s = std::min(whole.from_s, part.from_s);
  whole.to_s = std::max(whole.to_s, part.to_s);
  whole.cpu_s += part.cpu_s;
  for (const auto size : {&NodeProcess::virtual_size, &NodeProcess::resident, &NodeProcess::shared})
    whole.*size = std::max(whole.*size, part.*size);
}

}  // namespace

const Reading* HostLoad::find(std::string_view host, std::string_view name, std::string_view subject) const {
  const auto found = index.find({host, kOfNode, name, subject});
  return found == index.end() ? nullptr : &readings[found->second];
}

const Reading* HostLoad::find(int rank, std::string_view name) const {
  const auto found = index.find({"", rank, name, ""});
  return found == index.end() ? nullptr : &readings[found->second];
}

HostLoad load_of(const Job& job) {
  HostLoad load;
  std::map<std::tuple<std::string_view, std::int64_t, std::string_view>, NodeProcess> processes;
  for (const auto& [number, rank] : job.ranks) {
    add_gauges(number, rank, load);
    for (const NodeProcess& row : rank.tables.node_processes) {
      const auto [entry, is_new] = processes.try_emplace({rank.host, row.pid, row.command}, row);
      if (!is_new) join(entry->second, row);
    }
    for (const auto& [id, process] : rank.processes) {
      for (const OsCalls& row : process.tables.os_calls) load.os_calls.push_back({number, process.facts.pid, &row});
      for (const SlowCall& row : process.tables.slow_calls)
        load.slow_calls.push_back({number, process.facts.pid, &row});
    }
  }
  for (Reading& reading : load.readings) std::ranges::stable_sort(reading.samples, {}, &GaugeSample::time_s);
  for (const auto& [key, process] : processes) load.processes.push_back({std::get<0>(key), process});
  std::ranges::stable_sort(load.processes, std::greater(), [](const HostProcess& each) {
    return std::pair(each.process.cpu_s, each.process.resident);
  });
  std::ranges::stable_sort(load.os_calls, std::greater(), [](const auto& each) { return each.row->total_s; });
  std::ranges::stable_sort(load.slow_calls, std::greater(), [](const auto& each) { return each.row->seconds; });
  return load;
}

}  // namespace memtrace::analysis
