#include <fmt/core.h>

#include <algorithm>

#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"
#include "launcher/views/phrases.h"
#include "launcher/views/text_table.h"

namespace memtrace {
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
  return process.facts.has_ledger ? size_phrase(peak_of(process, kind)) : "unknown";
}

std::string job_section(const Report& report) {
  const JobFacts& job = report.job.facts;
  std::string command;
  for (const std::string& word : job.command) command += (command.empty() ? "" : " ") + shell_word(word);
  std::string text = fmt::format("{}\n{}\n", printable(command, 240), headline(report));
  for (const auto& [name, value] : job.tags) text += fmt::format("  Tag {}={}\n", printable(name), printable(value));
  return text + failure_line(report.job) + warning_lines(report.overview.warnings);
}

std::string nodes_section(const Report& report) {
  std::vector<NodeOverview> nodes = report.overview.nodes;
  const std::string rest = shorten(nodes, report, [](const NodeOverview& node) { return node.peak.bytes; });
  TextTable table("llrrr");
  table.add({"host", "ranks", "peak", "at", "memory"});
  for (const NodeOverview& node : nodes) {
    table.add({printable(node.host), printable(format_rank_list(node.ranks), 40), size_phrase(known(node.peak)),
               format_time(node.peak.at_s), size_phrase(node.node.memory)});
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
    table.add({std::to_string(number), printable(rank->host), std::to_string(main.facts.pid),
               size_phrase(main.facts.peak_rss), size_phrase(main.facts.peak_pss), peak_phrase(main, MemoryKind::heap),
               peak_phrase(main, MemoryKind::mapped),
               main.facts.has_ledger ? count_phrase(sum_usage(main, MemoryKind::heap).allocations()) : "unknown",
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
    table.add({std::to_string(number), printable(facts.command, 40), format_count(facts.count),
               size_phrase(facts.peak_rss), peak_phrase(*process, MemoryKind::heap),
               peak_phrase(*process, MemoryKind::mapped), end_phrase(facts.end)});
  }
  return "\nOther processes of the ranks (peaks of the largest of each)\n" + table.render(2) + rest;
}

std::string origin_phrase(const Site& site) {
  std::string text = site.via ? "via " + printable(site.via->label(), 40) : "";
  if (site.component != kAppComponent)
    text += fmt::format("{}[{}]", text.empty() ? "" : " ", printable(site.component));
  return text;
}

std::string mpi_line(const Report& report) {
  UsageSum mpi;
  std::int64_t count = 0;
  for (const Site& site : report.sites) {
    if (site.component != kMpiComponent) continue;
    mpi.add(site.usage);
    ++count;
  }
  if (count == 0) return "";
  return fmt::format("  MPI itself: {} at the peak and {} at the end, in {}{}.\n", size_phrase(mpi.at_peak()),
                     size_phrase(mpi.live()), counted(count, "site"), report.all ? "" : " that --all shows");
}

std::string sites_section(const Report& report, const std::vector<Site>& sites) {
  TextTable table("rrrrlllll");
  table.add({"#", "at peak", "at end", "allocations", "kind", "ranks", "site"});
  for (std::size_t index = 0; index < sites.size(); ++index) {
    const Site& site = sites[index];
    table.add({std::to_string(index + 1), size_phrase(site.usage.at_peak()), size_phrase(site.usage.live()),
               count_phrase(site.usage.allocations()), kMemoryKindNames[index_of(site.kind)],
               printable(format_rank_list(site.ranks), 16), function_phrase(site.at), place_phrase(site.at),
               origin_phrase(site)});
  }
  return "\nSites (bytes requested, summed over ranks)\n" + table.render(2) + mpi_line(report) +
         warning_lines(naming_warnings(report.job, sites));
}

std::string stack_section(const Report& report, const Site& site, std::size_t number) {
  const NamedStack stack = name_stack(report.job, site.heaviest_stack);
  auto frame = std::ranges::find(stack.frames, site.at);
  TextTable table("ll");
  for (std::size_t shown = 0; frame != stack.frames.end() && (report.all || shown < kStackFrames); ++frame, ++shown) {
    table.add({function_phrase(*frame), place_phrase(*frame)});
  }
  if (frame != stack.frames.end()) table.add({fmt::format("... {} more", stack.frames.end() - frame)});
  if (stack.cut) table.add({fmt::format("... cut at {} frames", layout::kMaxStackDepth)});
  return fmt::format("\nHeaviest call path of site {}\n{}", number, table.render(2));
}

}  // namespace

std::string render_text(const Report& report) {
  std::string text = job_section(report) + nodes_section(report) + ranks_section(report) + children_section(report);
  if (report.sites.empty()) return text;
  const std::vector<Site> sites = report.top_sites(report.all ? report.sites.size() : kSites);
  text += sites_section(report, sites);
  for (std::size_t index = 0; index < std::min(sites.size(), kStacks); ++index) {
    text += stack_section(report, sites[index], index + 1);
  }
  return text;
}

}  // namespace memtrace
