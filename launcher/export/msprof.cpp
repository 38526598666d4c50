// The host-side files of Ascend's msprof, which knows one node: several nodes get a folder each.
#include <fmt/chrono.h>

#include <cmath>
#include <memory>

#include "launcher/export/csv_table.h"
#include "launcher/export/trace.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

constexpr double kKb = 1024;
constexpr Bytes kPage = 4096;
constexpr double kHeadroom = 0.8;

// Takes each row as it is made. Those of a host begin with "host".
using Rows = std::function<void(std::initializer_list<CsvCell>)>;

// One node's part of the report.
struct MsprofNode {
  const Report& report;
  std::string_view host;
  std::vector<int> ranks{};
  std::vector<const analysis::Reading*> readings{};
  std::vector<const analysis::DeviceOverview*> devices{};
  std::vector<const analysis::HostProcess*> processes{};
  std::vector<const analysis::OfProcess<OsCalls>*> os_calls{};
  std::vector<const analysis::OfProcess<SlowCall>*> slow_calls{};

  [[nodiscard]] const analysis::Reading* find(std::string_view name, std::string_view subject = "") const {
    return report.load.find(host, name, subject);
  }
  [[nodiscard]] std::int64_t timestamp_us(double time_s) const {
    return std::llround((report.job.facts.started_unix_s + time_s) * 1e6);
  }
};

CsvCell figure(const analysis::Reading* reading, double Gauge::*which, double unit = 1) {
  return reading == nullptr ? CsvCell() : reading->gauge.*which / unit;
}
CsvCell peak_kb(const analysis::Reading* reading) { return figure(reading, &Gauge::max, kKb); }
CsvCell recommended_kb(const analysis::Reading* reading) { return figure(reading, &Gauge::p98, kKb * kHeadroom); }

void host_cpu_usage(const MsprofNode& node, const Rows& row) {
  for (const int rank : node.ranks) {
    if (const analysis::Reading* cores = node.report.load.find(rank, gauge::kCores))
      row({"host", figure(node.find(gauge::kNodeCores), &Gauge::max), cores->gauge.max, cores->gauge.max});
  }
}

void host_mem_usage(const MsprofNode& node, const Rows& row) {
  const std::optional<Bytes> total = node.report.job.nodes.at(std::string(node.host)).memory;
  for (const int rank : node.ranks) {
    if (const analysis::Reading* memory = node.report.load.find(rank, gauge::kMemory))
      row({"host", total ? CsvCell(*total / 1024) : CsvCell(), peak_kb(memory), recommended_kb(memory)});
  }
}

void host_disk_usage(const MsprofNode& node, const Rows& row) {
  for (const int rank : node.ranks) {
    const analysis::Reading* read = node.report.load.find(rank, "disk_read");
    const analysis::Reading* written = node.report.load.find(rank, "disk_written");
    if (read != nullptr) row({"host", peak_kb(read), recommended_kb(read), peak_kb(written), recommended_kb(written)});
  }
}

// Of the busiest interface, in its busier direction, since a link's speed is for each. Loopback comes last.
void host_network_usage(const MsprofNode& node, const Rows& row) {
  const auto busyness = [](const analysis::Reading* reading) {
    return std::pair(reading->gauge.subject != "lo", reading->gauge.max);
  };
  const analysis::Reading* busiest = nullptr;
  for (const analysis::Reading* reading : node.readings) {
    if (reading->gauge.name != gauge::kReceived && reading->gauge.name != gauge::kSent) continue;
    if (busiest == nullptr || busyness(reading) > busyness(busiest)) busiest = reading;
  }
  if (busiest != nullptr)
    row({"host", peak_kb(node.find(gauge::kLinkSpeed, busiest->gauge.subject)), peak_kb(busiest),
         recommended_kb(busiest)});
}

void os_runtime_statistic(const MsprofNode& node, const Rows& row) {
  double all_s = 0;
  for (const auto* each : node.os_calls) all_s += each->row->total_s;
  for (const auto* each : node.os_calls) {
    const OsCalls& calls = *each->row;
    row({"host", each->pid, calls.thread, calls.call, all_s > 0 ? 100 * calls.total_s / all_s : 0, calls.total_s * 1e6,
         calls.count, calls.total_s * 1e6 / static_cast<double>(std::max<std::int64_t>(calls.count, 1)),
         calls.greatest_s * 1e6, calls.least_s * 1e6});
  }
}

void cpu_usage(const MsprofNode& node, const Rows& row) {
  const auto mean = [&](const std::string& part) { return figure(node.find("node_cpu_" + part), &Gauge::mean); };
  if (node.find("node_cpu_user") != nullptr)
    row({"host", "host", mean("user"), mean("system"), mean("iowait"), mean("irq"), mean("softirq"), mean("idle")});
}

void process_cpu_usage(const MsprofNode& node, const Rows& row) {
  if (node.find("node_cpu_user") == nullptr) return;
  for (const analysis::HostProcess* each : node.processes)
    row({"host", each->process.pid, each->process.command, each->cpu_percent()});
}

void sys_mem(const MsprofNode& node, const Rows& row) {
  const auto mean = [&](const std::string& part, double unit = kKb) {
    return figure(node.find("node_" + part), &Gauge::mean, unit);
  };
  if (node.find("node_mem_total") == nullptr) return;
  row({"host", mean("mem_total"), mean("mem_free"), mean("mem_buffers"), mean("mem_cached"), mean("mem_shared"),
       mean("mem_commit_limit"), mean("mem_committed"), mean("huge_pages_total", 1), mean("huge_pages_free", 1)});
}

void process_mem(const MsprofNode& node, const Rows& row) {
  if (node.find("node_mem_total") == nullptr) return;
  for (const analysis::HostProcess* each : node.processes) {
    const NodeProcess& process = each->process;
    row({"host", process.pid, process.command, process.virtual_size / kPage, process.resident / kPage,
         process.shared / kPage});
  }
}

// What the driver counts for the job's processes at that time.
std::optional<double> job_share(const MsprofNode& node, const analysis::DeviceOverview& device, double time_s) {
  std::optional<double> sum;
  for (const analysis::Tenant& tenant : device.tenants) {
    const analysis::Reading* used = node.find(gauge::kDeviceProcess, fmt::format("{} {}", device.id, tenant.pid));
    if (!tenant.rank || used == nullptr) continue;
    const auto after = std::ranges::upper_bound(used->samples, Moment(time_s), {}, &GaugeSample::time_s);
    sum = sum.value_or(0) + (after == used->samples.begin() || time_s > used->gauge.to_s ? 0 : (after - 1)->max);
  }
  return sum;
}

void npu_mem(const MsprofNode& node, const Rows& row) {
  for (const analysis::DeviceOverview* device : node.devices) {
    const analysis::Reading* used = node.find(gauge::kDeviceUsed, device->id);
    if (used == nullptr) continue;
    for (const GaugeSample& sample : used->samples) {
      const std::int64_t at_us = node.timestamp_us(sample.time_s);
      if (const auto own = job_share(node, *device, sample.time_s))
        row({device->index, "APP", 0, *own / kKb, *own / kKb, at_us});
      row({device->index, "Device", 0, sample.max / kKb, sample.max / kKb, at_us});
    }
  }
}

void npu_module_mem(const MsprofNode& node, const Rows& row) {
  for (const int rank : node.ranks) {
    for (const auto& [id, process] : node.report.job.ranks.at(rank).processes) {
      for (const DriverComponent& part : process.tables.driver_components) {
        const auto device = std::ranges::find(node.devices, part.device, &analysis::DeviceOverview::id);
        const auto index = device == node.devices.end() ? std::nullopt : (*device)->index;
        row({index, part.name, node.timestamp_us(process.facts.end_s), part.bytes / 1024,
             "NPU:" + (index ? std::to_string(*index) : part.device)});
      }
    }
  }
}

struct MsprofTable {
  const char* name;
  void (*rows)(const MsprofNode&, const Rows&);
  const char* columns;
};
constexpr std::array kMsprofTables{
    MsprofTable{"host_cpu_usage", host_cpu_usage, "Total Cpu Numbers,Occupied Cpu Numbers,Recommend Cpu Numbers"},
    MsprofTable{"host_mem_usage", host_mem_usage, "Total Memory(KB),Peak Used Memory(KB),Recommend Memory(KB)"},
    MsprofTable{"host_disk_usage", host_disk_usage,
                "Peak Disk Read(KB/s),Recommend Disk Read(KB/s),Peak Disk Write(KB/s),Recommend Disk Write(KB/s)"},
    MsprofTable{"host_network_usage", host_network_usage,
                "Netcard Speed(KB/s),Peak Used Speed(KB/s),Recommend Speed(KB/s)"},
    MsprofTable{"os_runtime_statistic", os_runtime_statistic,
                "Process ID,Thread ID,Name,Time(%),Time(us),Count,Avg(us),Max(us),Min(us)"},
    MsprofTable{"cpu_usage", cpu_usage, "Cpu Type,User(%),Sys(%),IoWait(%),Irq(%),Soft(%),Idle(%)"},
    MsprofTable{"process_cpu_usage", process_cpu_usage, "PID,Name,CPU(%)"},
    MsprofTable{"sys_mem", sys_mem,
                "Memory Total(kB),Memory Free(kB),Buffers(kB),Cached(kB),Share Memory(kB),Commit Limit(kB),"
                "Committed AS(kB),Huge Pages Total(pages),Huge Pages Free(pages)"},
    MsprofTable{"process_mem", process_mem, "PID,Name,Size(pages),Resident(pages),Shared(pages)"},
    MsprofTable{"npu_mem", npu_mem, "event,ddr(KB),hbm(KB),memory(KB),timestamp(us)"},
    MsprofTable{"npu_module_mem", npu_module_mem, "Component,Timestamp(us),Total Reserved(KB),Device"}};

void write_msprof_trace(const MsprofNode& node, Sink& sink) {
  Trace trace(sink, node.report.job.facts.started_unix_s);
  const auto track = [&](const char* title, const char* unit, double scale,
                         std::initializer_list<std::string_view> names) {
    trace.begin_group(title);
    for (const analysis::Reading* reading : node.readings) {
      if (std::ranges::count(names, reading->gauge.name) == 0) continue;
      const std::string whose = reading->rank ? fmt::format("rank {}", *reading->rank) : reading->gauge.subject;
      trace.counters(whose + (whose.empty() ? "" : " ") + reading->gauge.name, unit, *reading, scale);
    }
  };
  track("CPU Usage", "Usage(%)", 1, {gauge::kCpu, "node_cpu_user", "node_cpu_system"});
  track("Memory Usage", "Usage(KB)", 1 / kKb, {gauge::kMemory, "node_mem_available"});
  track("Disk Usage", "Speed(KB/s)", 1 / kKb, {"disk_read", "disk_written"});
  track("Network Usage", "Speed(KB/s)", 1 / kKb, {gauge::kReceived, gauge::kSent});
  trace.begin_group("OS Runtime API");
  for (const auto* each : node.slow_calls)
    trace.span(each->row->call, each->row->time_s, each->row->seconds, each->row->thread);
  trace.finish();
}

std::map<std::string_view, std::shared_ptr<MsprofNode>> split_by_node(const Report& report) {
  std::map<std::string_view, std::shared_ptr<MsprofNode>> nodes;
  const auto node = [&](std::string_view host) -> MsprofNode& {
    if (!nodes.contains(host)) nodes[host] = std::make_shared<MsprofNode>(MsprofNode{report, host});
    return *nodes[host];
  };
  for (const auto& [number, rank] : report.job.ranks) node(rank.host).ranks.push_back(number);
  for (const analysis::Reading& each : report.load.readings) node(each.host).readings.push_back(&each);
  for (const analysis::DeviceOverview& each : report.overview.devices) node(each.host).devices.push_back(&each);
  for (const analysis::HostProcess& each : report.load.processes) node(each.host).processes.push_back(&each);
  for (const auto& each : report.load.os_calls) node(report.job.ranks.at(each.rank).host).os_calls.push_back(&each);
  for (const auto& each : report.load.slow_calls) node(report.job.ranks.at(each.rank).host).slow_calls.push_back(&each);
  return nodes;
}

// A host's name comes from the file, and must not lead out of the folder.
std::string folder_for(std::string_view host) {
  std::string name;
  for (const unsigned char byte : host)
    name += std::isalnum(byte) != 0 || byte == '-' || (byte == '.' && !name.empty())
                ? std::string(1, static_cast<char>(byte))
                : fmt::format("_{:02x}", byte);
  return (name.empty() ? "_" : name) + "/";
}

}  // namespace

NamedWriters msprof_files(const Export& from) {
  const auto started = static_cast<std::time_t>(from.report.job.facts.started_unix_s);
  const std::string stamp = fmt::format("{:%Y%m%d%H%M%S}", fmt::gmtime(started));
  const auto nodes = split_by_node(from.report);
  NamedWriters files;
  for (const auto& entry : nodes) {
    const std::shared_ptr<MsprofNode>& node = entry.second;
    const std::string folder = nodes.size() > 1 ? folder_for(node->host) : "";
    const std::size_t before = files.size();
    for (const MsprofTable& table : kMsprofTables) {
      bool has_rows = false;
      table.rows(*node, [&](auto) { has_rows = true; });
      if (!has_rows) continue;
      files.emplace_back(fmt::format("{}{}_{}.csv", folder, table.name, stamp), [node, &table](Sink& sink) {
        CsvTable csv(sink, fmt::format("Device_id,{}", table.columns));
        table.rows(*node, [&](std::initializer_list<CsvCell> cells) { csv.row(cells); });
      });
    }
    if (files.size() > before)
      files.emplace_back(fmt::format("{}msprof_{}.json", folder, stamp),
                         [node](Sink& sink) { write_msprof_trace(*node, sink); });
  }
  if (files.empty()) {
    throw UserError("the job has no host telemetry and no device totals, which are all that msprof's files hold",
                    "record it with `--host-sys cpu,mem,disk,network,osrt`, or choose another format");
  }
  return files;
}

}  // namespace memtrace::cli
