// The page's small charts and tables of devices and host telemetry.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "launcher/html/page_data.h"
#include "launcher/views/phrases.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli::page {
namespace {

constexpr std::size_t kPanelLines = 2400;  // of all charts, with the rows of the tables
constexpr std::size_t kPanelCells = 128;
constexpr std::size_t kLinesOfChart = 5;
constexpr std::size_t kRowsOfTable = 8;

using Lines = std::vector<std::pair<std::string, const analysis::Reading*>>;

Json gauge_curve(const analysis::Reading& reading, const analysis::Grid& grid, double scale) {
  std::vector<std::optional<Bytes>> cells;
  for (const std::optional<double>& value : analysis::gauge_in_cells(reading, grid))
    cells.push_back(value ? std::optional<Bytes>(std::llround(*value / scale)) : std::nullopt);
  return curve(cells);
}

class PanelMaker {
 public:
  PanelMaker(const Report& report, std::size_t budget) : report_(report), budget_(budget) {}

  Json make(const std::vector<int>& notable) {
    std::set<int> seen_ranks;
    std::set<std::string_view> seen_hosts;
    for (const int number : notable) {
      if (budget_ == 0) break;
      if (!seen_ranks.insert(number).second) continue;
      host_ = report_.job.ranks.at(number).host;
      add_rank(number);
      if (!seen_hosts.insert(host_).second) continue;
      add_devices();
      add_node();
    }
    return std::move(panels_);
  }

 private:
  Json& add_panel(const char* group, std::optional<int> rank, const std::string& title, std::size_t lines) {
    budget_ -= std::min(budget_, lines);
    return panels_.emplace_back(
        Json{{"group", group}, {"host", shown(host_)}, {"rank", json::or_null(rank)}, {"title", shown(title)}});
  }

  // Those that were not read are left out.
  void add_chart(const char* group, const std::string& title, Lines lines) {
    std::erase_if(lines, [](const auto& line) { return line.second == nullptr; });
    lines.resize(std::min(lines.size(), kLinesOfChart));
    if (lines.empty()) return;
    const analysis::Reading& first = *lines.front().second;
    const double scale = first.gauge.unit == gauge::kPercent ? 0.01 : 1;
    Json& chart =
        add_panel(group, first.rank, title, lines.size())["chart"] = {{"unit", first.gauge.unit}, {"scale", scale}};
    for (const auto& [label, reading] : lines) {
      chart["lines"].push_back({{"label", shown(label)},
                                {"figures", reading_phrase(*reading)},
                                {"curve", gauge_curve(*reading, {report_.overview.duration_s, kPanelCells}, scale)}});
    }
  }

  // Its first row is its headings.
  void add_table(const char* group, std::optional<int> rank, const std::string& title,
                 const std::vector<std::vector<std::string>>& rows) {
    if (rows.size() > 1) add_panel(group, rank, title, rows.size())["table"] = rows;
  }

  void add_rank(int rank) {
    const auto find = [&](std::string_view name) { return report_.load.find(rank, name); };
    const std::string whose = report_.job.facts.mode == Mode::system ? "the process" : fmt::format("rank {}", rank);
    add_chart("telemetry", fmt::format("CPU of {} (100% is one core)", whose), {{"CPU", find(gauge::kCpu)}});
    add_chart("telemetry", "Memory of " + whose, {{"RSS", find(gauge::kMemory)}});
    add_chart("telemetry", "Reads and writes of " + whose,
              {{"disk read", find("disk_read")},
               {"disk written", find("disk_written")},
               {"all reads", find("io_read")},
               {"all writes", find("io_written")}});
    std::vector<std::vector<std::string>> rows{{"Call", "Thread", "Count", "Total", "Longest"}};
    for (const auto& [number, pid, calls] : report_.load.os_calls) {
      if (rows.size() > kRowsOfTable) break;
      if (number == rank)
        rows.push_back({shown(calls->call), std::to_string(calls->thread), text::format_count(calls->count),
                        text::format_time(calls->total_s), text::format_time(calls->greatest_s)});
    }
    add_table("telemetry", rank, "Calls to the operating system by " + whose, rows);
  }

  void add_node() {
    const auto find = [&](std::string_view name) { return report_.load.find(host_, name); };
    add_chart(
        "telemetry", "CPU of the node (100% is all cores)",
        {{"user", find("node_cpu_user")}, {"system", find("node_cpu_system")}, {"iowait", find("node_cpu_iowait")}});
    add_chart("telemetry", "Memory of the node",
              {{"available", find("node_mem_available")},
               {"cached", find("node_mem_cached")},
               {"total", find("node_mem_total")}});
    Lines network;
    for (const analysis::Reading& reading : report_.load.readings) {
      if (reading.host == host_ && (reading.gauge.name == gauge::kReceived || reading.gauge.name == gauge::kSent))
        network.emplace_back(reading.gauge.subject + (reading.gauge.name == gauge::kSent ? " sent" : " received"),
                             &reading);
    }
    std::ranges::stable_sort(network, std::greater(), [](const auto& line) { return line.second->total(); });
    add_chart("telemetry", "Network of the node", network);
    std::vector<std::vector<std::string>> rows{{"Command", "Pid", "CPU time", "Peak RSS"}};
    for (const auto& [host, process] : report_.load.processes) {
      if (rows.size() > kRowsOfTable) break;
      if (host == host_)
        rows.push_back({shown(process.command), std::to_string(process.pid), text::format_time(process.cpu_s),
                        text::format_size(process.resident)});
    }
    add_table("telemetry", std::nullopt, "Busiest processes of the node", rows);
  }

  void add_devices() {
    std::vector<const analysis::DeviceOverview*> devices;
    std::vector<std::vector<std::string>> rows{
        {"Device", "Ranks", "Asked for", "In use", "Total", "Unexplained", "Busy", "Name"}};
    for (const analysis::DeviceOverview& device : report_.overview.devices) {
      if (device.host != host_) continue;
      devices.push_back(&device);
      const analysis::Reading* busy = report_.load.find(host_, gauge::kDeviceBusy, device.id);
      rows.push_back({shown(device.index ? device.label() : std::string(device.name)),
                      shown(text::format_rank_list(device.ranks)), text::format_size(device.asked()),
                      size_phrase(device.peak), size_phrase(device.total),
                      device.ranks.empty() ? "" : size_phrase(device.unexplained()),
                      busy == nullptr ? "unknown" : fmt::format("{:.0f}%", busy->gauge.mean), shown(device.name)});
    }
    if (std::ranges::all_of(devices, [](const auto* device) { return device->name.empty(); })) rows[0].back().clear();
    add_table("devices", std::nullopt, "At their peaks", rows);
    Lines busy;
    for (const analysis::DeviceOverview* device : devices) {
      Lines used{{"in use", report_.load.find(host_, gauge::kDeviceUsed, device->id)}};
      for (const analysis::Tenant& tenant : device->tenants) {
        used.emplace_back(
            tenant.rank ? fmt::format("rank {}", *tenant.rank) : fmt::format("{} (pid {})", tenant.command, tenant.pid),
            report_.load.find(host_, gauge::kDeviceProcess, fmt::format("{} {}", device->id, tenant.pid)));
      }
      if (device->peak > 0)
        add_chart("devices",
                  fmt::format("Memory of {}{}{}", device->label(), device->name.empty() ? "" : ", ", device->name),
                  used);
      busy.emplace_back(device->label(), report_.load.find(host_, gauge::kDeviceBusy, device->id));
      if (busy.size() == kLinesOfChart - 1 || device == devices.back())
        add_chart("devices", "Busy", std::exchange(busy, {}));
    }
  }

  const Report& report_;
  std::size_t budget_;
  std::string_view host_;
  Json panels_ = Json::array();
};

}  // namespace

Json panels_of(const Report& report, const std::vector<int>& notable, std::size_t coarseness) {
  return PanelMaker(report, kPanelLines / coarseness).make(notable);
}

}  // namespace memtrace::cli::page
