#include <fmt/core.h>

#include <algorithm>

#include "launcher/views/arrays_view.h"
#include "launcher/views/frameworks_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kRows = 16;
constexpr std::size_t kSites = 10;
constexpr std::size_t kStacks = 3;
constexpr std::size_t kStackFrames = 8;

// Keeps the largest few, unless all are wanted. Returns the line that says so.
template <typename Item, typename Size>
std::string shorten(std::vector<Item>& items, const Report& report, Size size) {
  if (report.all || items.size() <= kRows) return "";
  std::ranges::stable_sort(items, std::greater(), size);
  const std::size_t left_out = items.size() - kRows;
  items.erase(items.begin() + kRows, items.end());
  return fmt::format("  These are the largest; --all shows {} more.\n", left_out);
}

std::optional<Bytes> known(const Peak& peak) { return peak.bytes > 0 ? std::optional(peak.bytes) : std::nullopt; }

std::string peak_phrase(const Process& process, MemoryKind kind) {
  return process.facts.has_ledger ? size_phrase(analysis::peak_of(process, kind)) : "unknown";
}

std::string job_section(const Report& report) {
  const JobFacts& job = report.job.facts;
  std::string text = fmt::format("{}\n{}\n", text::printable(command_phrase(job.command), 240), headline(report));
  for (const auto& [name, value] : job.tags)
    text += fmt::format("  Tag {}={}\n", text::printable(name), text::printable(value));
  const std::string death = oom_verdict_lines(report);
  const std::string leak = worst_leak_lines(report);
  text += (death.empty() ? failure_line(report.job) : "\n" + death) +
          device_fault_lines(report, report.all ? SIZE_MAX : kStacks, report.all ? SIZE_MAX : kStackFrames) +
          (leak.empty() ? "" : "\n" + leak);
  const bool says_gaps = report.leaks.verdict == analysis::Leaks::Verdict::incomplete;
  return text + no_leak_lines(report) +
         warning_lines(report.overview.warnings, says_gaps ? report.leaks.gaps : std::vector<analysis::JobGap>());
}

std::string nodes_section(const Report& report) {
  std::vector<analysis::NodeOverview> nodes = report.overview.nodes;
  const std::string rest = shorten(nodes, report, [](const analysis::NodeOverview& node) { return node.peak.bytes; });
  TextTable table("llrrrl");
  table.add({"host", "ranks", "peak", "at", "limit"});
  for (const analysis::NodeOverview& node : nodes) {
    table.add({text::printable(node.host), text::printable(text::format_rank_list(node.ranks), 40),
               size_phrase(known(node.peak)), text::format_time(node.peak.at_s),
               size_phrase(node.limits.limit > 0 ? node.limits.limit : node.node.memory),
               text::printable(node.limits.source == LimitSource::node ? "" : name_of(node.limits.source))});
  }
  return "\nNodes (the job's processes at one moment, shared pages once)\n" + table.render(2) + rest;
}

std::string ranks_section(const Report& report) {
  std::vector<std::pair<int, const Rank*>> ranks;
  for (const auto& [number, rank] : report.job.ranks) ranks.emplace_back(number, &rank);
  const std::string rest = shorten(ranks, report, [](const auto& rank) { return rank.second->facts.tree_pss.bytes; });
  TextTable table("rlrrrrrrl");
  table.add({"rank", "host", "pid", "RSS", "PSS", "heap", "mapped", "allocations", "end"});
  for (const auto& [number, rank] : ranks) {
    const Process& main = rank->main();
    table.add(
        {std::to_string(number), text::printable(rank->host), std::to_string(rank->pid()),
         size_phrase(main.facts.peak_rss), size_phrase(main.facts.peak_pss), peak_phrase(main, MemoryKind::heap),
         peak_phrase(main, MemoryKind::mapped),
         main.facts.has_ledger ? count_phrase(analysis::sum_usage(main, MemoryKind::heap).allocations()) : "unknown",
         end_phrase(rank->facts.end)});
  }
  return "\nRanks (peaks of each main process)\n" + table.render(2) + rest;
}

std::string children_section(const Report& report) {
  std::vector<std::pair<int, const Process*>> others;
  for (const auto& [number, rank] : report.job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      if (id != rank.facts.main_process) others.emplace_back(number, &process);
    }
  }
  if (others.empty()) return "";
  const std::string rest = shorten(others, report, [](const auto& other) { return other.second->facts.peak_rss; });
  TextTable table("rlrrrrl");
  table.add({"rank", "command", "processes", "RSS", "heap", "mapped", "end"});
  for (const auto& [number, process] : others) {
    const ProcessFacts& facts = process->facts;
    table.add({std::to_string(number), text::printable(facts.command, 40), text::format_count(facts.count),
               size_phrase(facts.peak_rss), peak_phrase(*process, MemoryKind::heap),
               peak_phrase(*process, MemoryKind::mapped), end_phrase(facts.end)});
  }
  return "\nOther processes of the ranks (peaks of the largest of each)\n" + table.render(2) + rest;
}

// Memory from before an attach has no sites.
std::string baseline_line(const Report& report) {
  Bytes baseline = 0;
  for (const auto& [number, rank] : report.job.ranks) {
    for (const auto& [id, process] : rank.processes) baseline += process.facts.baseline;
  }
  return baseline == 0 ? ""
                       : fmt::format("  Baseline: {} of anonymous memory from before the attach, which has no sites.\n",
                                     text::format_size(baseline));
}

std::string mpi_line(const Report& report) {
  analysis::UsageSum mpi;
  std::int64_t count = 0;
  for (const analysis::Site& site : report.sites.all()) {
    if (site.component != analysis::kMpiComponent || !site.is_in_bytes()) continue;
    mpi.add(site.usage);
    ++count;
  }
  if (count == 0) return "";
  return fmt::format("  MPI itself: {} at the peak and {} at the end, in {}{}.\n", size_phrase(mpi.at_peak()),
                     size_phrase(mpi.live()), text::counted(count, "site"), report.all ? "" : " that --all shows");
}

std::string sites_section(const Report& report, const std::vector<analysis::Site>& sites) {
  const std::vector<std::size_t> ids = report.top_site_ids(sites.size());
  TextTable table("rrrrllllll");
  table.add({"#", "at peak", "at end", "allocations", "kind", "ranks", "site"});
  for (std::size_t index = 0; index < sites.size(); ++index) {
    const analysis::Site& site = sites[index];
    table.add({std::to_string(index + 1), amount_phrase(site, site.usage.at_peak()),
               amount_phrase(site, site.usage.live()), count_phrase(site.usage.allocations()),
               kMemoryKindNames[index_of(site.kind)], text::printable(text::format_rank_list(site.ranks), 16),
               function_phrase(site.at), place_phrase(site.at), origin_phrase(site),
               untouched_phrase(report, ids[index])});
  }
  return "\nSites (bytes requested, summed over ranks; the most resident first)\n" + table.render(2) +
         mpi_line(report) + warning_lines(analysis::naming_warnings(report.job, sites));
}

std::string stack_section(const Report& report, const analysis::Site& site, std::size_t number) {
  TextTable table("ll");
  add_call_path(table, analysis::name_stack(report.job, site.heaviest_stack), site,
                report.all ? SIZE_MAX : kStackFrames);
  return fmt::format("\nHeaviest call path of site {}\n{}", number, table.render(2));
}

}  // namespace

std::string report_text(const Report& report) {
  if (report.job.facts.mode == Mode::system)
    return headline(report) + "\n" + warning_lines(report.overview.warnings) + devices_text(report) +
           telemetry_text(report);
  std::string text = job_section(report) + nodes_section(report) + ranks_section(report) + baseline_line(report) +
                     children_section(report) + devices_text(report) + caches_text(report) + regions_text(report) +
                     numa_text(report) + imbalance_lines(report);
  if (report.sites.all().empty()) return text + telemetry_text(report);
  const std::vector<analysis::Site> sites = report.top_sites(report.all ? SIZE_MAX : kSites);
  text += sites_section(report, sites);
  for (std::size_t index = 0; index < std::min(sites.size(), kStacks); ++index) {
    text += stack_section(report, sites[index], index + 1);
  }
  return text + copies_text(report) + telemetry_text(report);
}

}  // namespace memtrace::cli
