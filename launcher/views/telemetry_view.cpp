// The host's load, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "launcher/views/json.h"
#include "launcher/views/phrases.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kLoadRows = 10;
constexpr std::size_t kListedCalls = 1000;

std::string bytes_phrase(double bytes) { return text::format_size(std::llround(std::clamp(bytes, 0.0, 0x1p62))); }

std::string brief_time(double seconds) {
  if (seconds >= 1) return text::format_time(seconds);
  return seconds >= 1e-3 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.1f} us", seconds * 1e6);
}

// Leaves out the columns that have only their heading.
class LoadTable {
 public:
  LoadTable(const Report& report, std::string alignment, std::vector<std::string> headings)
      : limit_(report.all ? SIZE_MAX : kLoadRows), alignment_(std::move(alignment)), headings_(std::move(headings)) {}

  [[nodiscard]] bool is_full() const { return rows_.size() == limit_; }
  // Only if it has a figure beyond its first `labels` cells.
  void add(std::vector<std::string> row, std::ptrdiff_t labels = 0) {
    if (std::all_of(row.begin() + labels, row.end(), std::mem_fn(&std::string::empty))) return;
    is_full() ? static_cast<void>(++left_out_) : rows_.push_back(std::move(row));
  }

  [[nodiscard]] std::string render(std::string_view title) const {
    if (rows_.empty()) return "";
    TextTable table(alignment_);
    table.add(headings_);
    for (const auto& row : rows_) table.add(row);
    table.clear_unused_headings();
    return fmt::format("\n{}\n{}{}", title, table.render(2),
                       left_out_ == 0 ? "" : fmt::format("  --all shows {} more.\n", left_out_));
  }

 private:
  std::size_t limit_;
  std::string alignment_;
  std::vector<std::string> headings_;
  std::vector<std::vector<std::string>> rows_;
  std::size_t left_out_ = 0;
};

// Empty if it was not read.
std::string figure_of(const analysis::Reading* reading, double Gauge::*figure) {
  if (reading == nullptr) return "";
  const Gauge& gauge = reading->gauge;
  if (gauge.unit == gauge::kPercent || gauge.unit == gauge::kNumber)
    return fmt::format("{:.0f}{}", gauge.*figure, gauge.unit == gauge::kPercent ? "%" : "");
  return bytes_phrase(gauge.*figure) + (gauge.unit == gauge::kPerSecond ? "/s" : "");
}

std::string total_of(const analysis::Reading* reading) {
  return reading == nullptr ? "" : bytes_phrase(reading->total());
}

std::string rank_loads(const Report& report) {
  LoadTable table(
      report, "rrrrrrrrr",
      {"rank", "CPU", "cores", "mean RSS", "peak RSS", "disk read", "disk written", "all reads", "all writes"});
  for (const auto& entry : report.job.ranks) {
    const auto find = [&](std::string_view name) { return report.load.find(entry.first, name); };
    std::vector<std::string> row{std::to_string(entry.first), figure_of(find(gauge::kCpu), &Gauge::mean),
                                 figure_of(find(gauge::kCores), &Gauge::max),
                                 figure_of(find(gauge::kMemory), &Gauge::mean),
                                 figure_of(find(gauge::kMemory), &Gauge::max)};
    for (const gauge::Field& field : gauge::kIo) row.push_back(total_of(find(field.name)));
    table.add(std::move(row), 1);
  }
  return table.render(
      "Load of each rank's processes (100% is one core; all reads and writes take in caches, pipes and network files)");
}

std::string node_loads(const Report& report) {
  LoadTable loads(report, "lrrrrrrr",
                  {"host", "user", "system", "iowait", "idle", "least available", "cached", "memory"});
  for (const analysis::NodeOverview& node : report.overview.nodes) {
    const auto show = [&](std::string_view name, double Gauge::*figure = &Gauge::mean) {
      return figure_of(report.load.find(node.host, name), figure);
    };
    loads.add({text::printable(node.host), show("node_cpu_user"), show("node_cpu_system"), show("node_cpu_iowait"),
               show("node_cpu_idle"), show("node_mem_available", &Gauge::min), show("node_mem_cached"),
               show("node_mem_total", &Gauge::max)},
              1);
  }
  LoadTable network(report, "llrrrrr", {"host", "interface", "received", "at most", "sent", "at most", "link"});
  for (const analysis::Reading& received : report.load.readings) {
    if (received.gauge.name != gauge::kReceived) continue;
    const analysis::Reading* sent = report.load.find(received.host, gauge::kSent, received.gauge.subject);
    network.add({text::printable(received.host), text::printable(received.gauge.subject), total_of(&received),
                 figure_of(&received, &Gauge::max), total_of(sent), figure_of(sent, &Gauge::max),
                 figure_of(report.load.find(received.host, gauge::kLinkSpeed, received.gauge.subject), &Gauge::max)});
  }
  LoadTable processes(report, "lrlrrr", {"host", "pid", "command", "CPU", "CPU time", "peak RSS"});
  for (const analysis::HostProcess& each : report.load.processes) {
    const auto percent = each.cpu_percent();
    processes.add({text::printable(each.host), std::to_string(each.process.pid), text::printable(each.process.command),
                   percent ? fmt::format("{:.0f}%", *percent) : "", text::format_time(each.process.cpu_s),
                   text::format_size(each.process.resident)});
  }
  return loads.render("Load of each node (100% is all cores)") +
         network.render("Network of each node, whoever used it") + processes.render("Busiest processes");
}

std::string os_call_loads(const Report& report) {
  LoadTable calls(report, "lrrrrrrr", {"call", "rank", "thread", "count", "total", "mean", "least", "greatest"});
  for (const auto& [rank, pid, row] : report.load.os_calls) {
    calls.add({text::printable(row->call), std::to_string(rank), std::to_string(row->thread),
               text::format_count(row->count), brief_time(row->total_s),
               brief_time(row->total_s / static_cast<double>(row->count)), brief_time(row->least_s),
               brief_time(row->greatest_s)});
  }
  LoadTable slow(report, "lrrrr", {"call", "rank", "thread", "at", "took"});
  for (const auto& [rank, pid, row] : report.load.slow_calls)
    slow.add({text::printable(row->call), std::to_string(rank), std::to_string(row->thread),
              text::format_time(row->time_s), brief_time(row->seconds)});
  return calls.render("Calls to the operating system") + slow.render("The slowest of them");
}

}  // namespace

std::string reading_phrase(const analysis::Reading& reading) {
  return fmt::format("up to {}, mean {}{}", figure_of(&reading, &Gauge::max), figure_of(&reading, &Gauge::mean),
                     reading.gauge.unit == gauge::kPerSecond ? ", " + total_of(&reading) + " in all" : "");
}

std::string telemetry_text(const Report& report) {
  return rank_loads(report) + node_loads(report) + os_call_loads(report);
}

namespace json {

Json of_reading(const Report& report, const analysis::Reading* reading) {
  if (reading == nullptr) return {};
  const Gauge& gauge = reading->gauge;
  Json object{{"unit", gauge.unit},   {"from_s", gauge.from_s}, {"to_s", gauge.to_s},
              {"count", gauge.count}, {"mean", gauge.mean},     {"min", gauge.min},
              {"max", gauge.max},     {"last", gauge.last},     {"p98", gauge.p98}};
  object["total"] =
      gauge.unit == gauge::kPerSecond && gauge.name != gauge::kLinkSpeed ? Json(std::round(reading->total())) : Json();
  if (!report.all) return object;
  Json& samples = object["samples"] = Json::array();
  for (const GaugeSample& sample : reading->samples)
    samples.push_back({sample.time_s, sample.min, sample.mean, sample.max});
  return object;
}

Json of_telemetry(const Report& report) {
  const analysis::HostLoad& load = report.load;
  Json fields{{"gauges", Json::array()},
              {"processes", Json::array()},
              {"os_calls", Json::array()},
              {"slow_calls", Json::array()}};
  const auto add = [&](const char* list, Json entry) {
    if (report.all || fields[list].size() < kListedCalls) fields[list].push_back(std::move(entry));
  };
  for (const analysis::Reading& reading : load.readings) {
    Json entry{{"name", reading.gauge.name},
               {"host", reading.host},
               {"rank", or_null(reading.rank)},
               {"subject", or_null(std::string_view(reading.gauge.subject))}};
    entry.update(of_reading(report, &reading));
    fields["gauges"].push_back(std::move(entry));
  }
  for (const analysis::HostProcess& each : load.processes) {
    const NodeProcess& process = each.process;
    add("processes", {{"host", each.host},
                      {"pid", process.pid},
                      {"command", process.command},
                      {"from_s", process.from_s},
                      {"to_s", process.to_s},
                      {"cpu_s", process.cpu_s},
                      {"cpu_percent", or_null(each.cpu_percent())},
                      {"virtual", process.virtual_size},
                      {"rss", process.resident},
                      {"shared", process.shared}});
  }
  for (const auto& [rank, pid, row] : load.os_calls) {
    add("os_calls", {{"call", row->call},
                     {"rank", rank},
                     {"pid", pid},
                     {"thread", or_null(row->thread)},
                     {"count", row->count},
                     {"total_s", row->total_s},
                     {"mean_s", row->total_s / static_cast<double>(row->count)},
                     {"min_s", row->least_s},
                     {"max_s", row->greatest_s}});
  }
  for (const auto& [rank, pid, row] : load.slow_calls)
    add("slow_calls", {{"call", row->call},
                       {"rank", rank},
                       {"pid", pid},
                       {"thread", row->thread},
                       {"time_s", row->time_s},
                       {"seconds", row->seconds}});
  return fields;
}

}  // namespace json
}  // namespace memtrace::cli
