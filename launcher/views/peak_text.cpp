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

constexpr std::size_t kPeakRows = 8;
constexpr std::size_t kPeakSites = 10;

template <typename Item, typename Size, typename Row>
std::string largest_rows(const Report& report, std::vector<Item> items, Size size, TextTable table, Row row) {
  std::ranges::stable_sort(items, std::greater(), size);
  const std::size_t shown = report.all ? items.size() : std::min(items.size(), kPeakRows);
  for (std::size_t index = 0; index < shown; ++index) table.add(row(items[index]));
  return "\n" + table.render(2) +
         (shown < items.size() ? fmt::format("  --all shows {} smaller.\n", items.size() - shown) : "");
}

std::string nodes_and_ranks(const Report& report) {
  std::string text;
  if (report.overview.nodes.size() > 1) {
    TextTable table("lrl");
    table.add({"node", "peak", "ranks"});
    text += largest_rows(
        report, report.overview.nodes, [](const analysis::NodeOverview& node) { return node.peak.bytes; }, table,
        [](const analysis::NodeOverview& node) {
          return std::vector{text::printable(node.host), text::format_size(node.peak.bytes),
                             text::printable(text::format_rank_list(node.ranks), 40)};
        });
  }
  if (report.job.ranks.size() == 1) return text;
  std::vector<int> ranks;
  for (const auto& [number, rank] : report.job.ranks) ranks.push_back(number);
  TextTable table("rrrl");
  table.add({"rank", "peak", "at", "node"});
  const auto peak_of_rank = [&](int number) { return report.job.ranks.at(number).facts.tree_pss; };
  return text + largest_rows(
                    report, ranks, [&](int number) { return peak_of_rank(number).bytes; }, table,
                    [&](int number) {
                      return std::vector{std::to_string(number), text::format_size(peak_of_rank(number).bytes),
                                         text::format_time(peak_of_rank(number).at_s),
                                         text::printable(report.job.ranks.at(number).host)};
                    });
}

std::string parts_section(const Report& report, int number) {
  const Rank& rank = report.job.ranks.at(number);
  const std::string who = report.job.facts.size == 1 ? "it" : fmt::format("rank {}", number);
  if (rank.main().tables.breakdown.empty())
    return fmt::format("\nWhat {} was made of is unknown: it ended before it could be read.\n", who);
  const Breakdown& parts = rank.main().tables.breakdown.front();
  const bool own_is_apart = rank.facts.own_is_apart;
  const Bytes total = analysis::total_of(parts) - (own_is_apart ? parts.own : 0);
  TextTable table("rll");
  for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak) {
    if (parts.*part.bytes > 0 && (part.bytes != &Breakdown::own || !own_is_apart))
      table.add({text::format_size(parts.*part.bytes), part.label, part.is_derived ? "(derived)" : ""});
  }
  table.add({text::format_size(total), "in all"});
  if (own_is_apart) table.add({text::format_size(parts.own), "memtrace itself", "(no part of the need)"});
  if (parts.reclaimable > 0) table.add({text::format_size(parts.reclaimable), "mapped data files", "(reclaimable)"});
  const Bytes below = analysis::below_peak(rank, parts);
  const std::string when = below > total / 100
                               ? fmt::format("{}, {} below its peak of {}", text::format_time(parts.time_s),
                                             text::format_size(below), text::format_size(rank.facts.tree_pss.bytes))
                               : "its peak";
  std::string text = fmt::format("\nWhat {} was made of at {}\n{}", who, when, table.render(2));
  text += fmt::format(
      "  Beside these: {} in swap, {} in huge pages, and {} of page cache that the kernel can reclaim.\n",
      text::format_size(parts.swap), text::format_size(parts.huge_pages), size_phrase(rank.limits().page_cache));
  if (parts.carried > total / 50) {
    text += fmt::format("  No reading met the peak, so {} of it is shared out by what was allocated or growing then.\n",
                        text::format_size(std::min(parts.carried, total)));
  }
  const Bytes baseline = rank.main().facts.baseline;
  if (baseline > 0 && rank.tables.owners.empty())
    text += fmt::format("  Of the {} from before the attach, heap and mappings show as held by the allocator.\n",
                        text::format_size(baseline));
  return text;
}

std::string owners_section(const Report& report, int number) {
  const auto [needed, reclaimable] = largest_owners(report, number);
  return (needed.empty() ? "" : "\nIts largest owners\n" + owner_lines(needed, 2)) +
         (reclaimable.empty() ? "" : "\nReclaimable, and so no part of the need\n" + owner_lines(reclaimable, 2));
}

std::string processes_section(const Report& report, const analysis::PeakStory& story) {
  if (report.job.ranks.at(story.rank).processes.size() < 2 || !story.process) return "";
  const auto name = [](const ProcessFacts& facts) {
    return fmt::format("{} ({})", text::printable(facts.command, 40),
                       facts.count > 1 ? text::counted(facts.count, "process") : fmt::format("pid {}", facts.pid));
  };
  const ProcessFacts& largest = story.process->process->facts;
  std::string text = fmt::format(
      "\nThe largest single process was {}, with an RSS of {}. The largest sum at one moment was {}:\n", name(largest),
      size_phrase(largest.peak_rss), text::format_size(report.job.ranks.at(story.rank).facts.tree_pss.bytes));
  TextTable table("rllll");
  for (const analysis::ProcessAtPeak& each : story.tree) {
    if (!report.all && table.rows() == kPeakRows) break;
    table.add({text::format_size(each.process->facts.at_tree_peak), name(each.process->facts)});
    if (each.sites.empty()) continue;
    const analysis::Site& site = report.sites[each.sites.front().site];
    for (std::string cell : {fmt::format("most from {}", function_phrase(site.at)), place_phrase(site.at)})
      table.extend(table.rows() - 1, std::move(cell));
  }
  return text + table.render(2);
}

std::string sites_section(const Report& report, const analysis::PeakStory& story) {
  TextTable table("rrlllll");
  table.add({"requested", "resident", "kind", "ranks", "site"});
  std::vector<analysis::Site> shown;
  for (const auto& [id, bytes] :
       analysis::sites_at_peak(report.sites, report.resident, report.all ? SIZE_MAX : kPeakSites)) {
    if (!report.all && report.sites[id].component == analysis::kMpiComponent && bytes < 1 << 20) continue;
    const analysis::Site& site = shown.emplace_back(report.sites[id]);
    const auto resident = story.resident_at(id, bytes);
    table.add({size_phrase(site.usage.at_peak()), resident ? text::format_size(*resident) : "",
               kMemoryKindNames[index_of(site.kind)], text::printable(text::format_rank_list(site.ranks), 16),
               function_phrase(site.at), place_phrase(site.at), origin_phrase(site)});
  }
  if (shown.empty()) return "";
  return "\nSites at each process's peak, summed over ranks, the most resident first (which is known for large "
         "blocks)\n" +
         table.render(2) + warning_lines(analysis::naming_warnings(report.job, shown));
}

std::string tools_section(const analysis::OtherTools& tools) {
  TextTable table("lrl");
  table.add(
      {"time -f %M", size_phrase(tools.time), "the RSS of the largest single process; it never adds processes up"});
  table.add({"massif", size_phrase(tools.massif),
             "one process's heap as requested, touched or not; no mappings or children"});
  table.add({"top", size_phrase(tools.top), "the RES of the largest rank's main process, with shared pages in full"});
  table.add({"Slurm's MaxRSS", size_phrase(tools.slurm),
             "the largest task's summed RSS, if a poll (every 30 s) meets the peak"});
  return "\nWhat other tools would say\n" + table.render(2);
}

}  // namespace

std::string need_lines(const Report& report, const analysis::PeakStory& story) {
  if (!story.recommended_mem || story.rank < 0) return "";
  const analysis::NodeOverview& node = *story.node;
  std::string text =
      fmt::format("The job needs {} on {}, at {}. Ask Slurm for --mem={}.\n", text::format_size(node.peak.bytes),
                  report.overview.nodes.size() == 1 ? "its node" : "its largest node, " + text::printable(node.host),
                  text::format_time(node.peak.at_s), slurm_size(*story.recommended_mem));
  text += "  That is all of its processes at one moment, with shared pages once";
  if (node.limits.limit > 0) {
    text += fmt::format(": {:.1f}% of {}",
                        100.0 * static_cast<double>(node.peak.bytes) / static_cast<double>(node.limits.limit),
                        limit_phrase(node.limits.limit, node.limits.source));
  }
  return text + ".\n" + peak_region_line(report, story.rank) +
         (was_cut_short(report) ? "  It did not run to its end, so it may need more.\n" : "");
}

std::array<std::vector<analysis::OwnerShare>, 2> largest_owners(const Report& report, int rank) {
  std::array<std::vector<analysis::OwnerShare>, 2> lists;
  const Bytes least = report.all ? 0 : report.job.ranks.at(rank).facts.tree_pss.bytes / 200;
  for (const analysis::OwnerShare& share : analysis::owners_at_peak(report.job, {rank}, report.sites)) {
    auto& list = lists[share.owner.kind == OwnerKind::file ? 1 : 0];
    if (share.owner.kind != OwnerKind::memtrace && share.bytes >= least && (report.all || list.size() < kPeakSites))
      list.push_back(share);
  }
  return lists;
}

std::string peak_text(const Report& report, const analysis::PeakStory& story) {
  if (!story.recommended_mem || story.rank < 0)
    return "The peak is unknown: no rank's memory was read.\n" + warning_lines(report.overview.warnings);
  return need_lines(report, story) + failure_line(report.job) + warning_lines(report.overview.warnings) +
         nodes_and_ranks(report) + parts_section(report, story.rank) + owners_section(report, story.rank) +
         processes_section(report, story) + devices_text(report) + caches_text(report) +
         way_up_text(report, story.rank) + sites_section(report, story) + replicas_text(report) + numa_text(report) +
         tools_section(story.other_tools);
}

}  // namespace memtrace::cli
