#include <fmt/format.h>

#include <cmath>
#include <span>

#include "aggregator/analysis/leaks/causes.h"
#include "launcher/views/frameworks_view.h"
#include "launcher/views/holders_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kLeaks = 5;
constexpr std::size_t kFrames = 8;
constexpr std::size_t kSummaryFrames = 3;
constexpr std::size_t kListed = 10;
constexpr std::size_t kHosts = 4;
constexpr std::size_t kDoubts = 3;
constexpr const char* kYoungTitle = "Rise too young to judge";

bool is_of_objects(const Report& report, const analysis::Leak& leak) {
  return leak.site && !report.sites[*leak.site].is_in_bytes();
}

std::string where_phrase(const Report& report, const analysis::Leak& leak) {
  if (report.job.facts.size == 1) return "";
  if (std::ssize(leak.ranks) == report.job.facts.size)
    return leak.ranks.size() == 2 ? " on both ranks"
                                  : fmt::format(" on all {} ranks", text::format_count(std::ssize(leak.ranks)));
  const bool says_more = leak.ranks.size() > 1 && !leak.pattern.common.empty();
  return fmt::format(" on {}{}{}", text::ranks_phrase(leak.ranks),
                     leak.ranks.size() == 1 && report.job.ranks.size() > 1 ? " only" : "",
                     says_more ? " (" + text::printable(leak.pattern.common) + ")" : "");
}

std::string forecast_phrase(const analysis::Leak& leak) {
  if (!leak.forecast) return "";
  const std::string limit = limit_phrase(leak.forecast->limit, leak.forecast->source);
  if (leak.forecast->seconds < 1) return ", and is at " + limit;
  constexpr double kDayS = 86400;
  const double seconds = leak.forecast->seconds;
  const std::string time = seconds > 365 * kDayS ? "more than a year"
                           : seconds > 3 * kDayS ? fmt::format("about {:.0f} days", seconds / kDayS)
                                                 : "about " + text::format_time(seconds);
  return fmt::format(", reaches {} in {}", limit, time);
}

std::string held_phrase(const Report& report, const analysis::Leak& leak) {
  if (is_of_objects(report, leak))
    return fmt::format("{}, holding {}", text::counted(leak.count, "object"), size_phrase(leak.live));
  if (leak.count == 0) return size_phrase(leak.live);
  return fmt::format("{} in {}{}", size_phrase(leak.live), text::counted(leak.count, "block"),
                     leak.count > 1 ? " of " + text::format_size(leak.live.value / leak.count) : "");
}

std::string leak_lines(const Report& report, const analysis::Leak& leak, const std::string& title, std::size_t frames) {
  std::string text = fmt::format("  {}{}: {}{}{}\n", title, where_phrase(report, leak), rate_phrase(report, leak),
                                 leak.ranks.size() > 1 ? " each" : "", forecast_phrase(leak));
  TextTable table("lll");
  if (!leak.site) {
    if (leak.owner && leak.owner->place) add_call_path(table, leak.stack, *leak.owner->place, frames);
    return text + table.render(4) + wrapped(fmt::format("{} resident: {}.", size_phrase(leak.live), leak.note), 4);
  }
  add_call_path(table, leak.stack, report.sites[*leak.site], frames);
  table.extend(0, held_phrase(report, leak));
  const analysis::FrameworkName& named = report.sites[*leak.site].named;
  return text + table.render(4) +
         (named.empty() ? "" : fmt::format("    Its blocks are {}.\n", framework_phrase(named))) +
         (leak.region.empty()
              ? ""
              : fmt::format("    It grows in region {}.\n", region_phrase({leak.region.begin(), leak.region.end()}))) +
         (leak.note.empty() ? "" : wrapped(fmt::format("This is {}.", leak.note), 4)) + holder_lines(leak);
}

std::string facts_line(const Report& report, const analysis::Leak& leak) {
  std::vector<std::string> facts;
  if (leak.site) {
    const analysis::Site& site = report.sites[*leak.site];
    const std::string origin = origin_phrase(site);
    facts.push_back(kMemoryKindNames[index_of(site.kind)] + (origin.empty() ? "" : " " + origin));
  }
  if (leak.owner && !analysis::cause_of(*leak.owner).empty()) facts.emplace_back(analysis::cause_of(*leak.owner));
  const std::size_t shown = report.all ? leak.hosts.size() : std::min(kHosts, leak.hosts.size());
  facts.push_back(
      text::printable(fmt::format(
          "on {}", fmt::join(leak.hosts.begin(), leak.hosts.begin() + static_cast<std::ptrdiff_t>(shown), ", "))) +
      (shown < leak.hosts.size() ? fmt::format(" and {} more", leak.hosts.size() - shown) : ""));
  facts.push_back(leak.pattern.name +
                  (leak.ranks.size() == 1 && !leak.pattern.common.empty() ? " (" + leak.pattern.common + ")" : ""));
  facts.emplace_back(leak.is_sure ? "high confidence" : "medium confidence");
  return fmt::format("    {}\n", fmt::join(facts, "; "));
}

std::string evidence_line(const analysis::Leak& leak) {
  return wrapped("Evidence: " + evidence_phrase(leak.grounds) + ".", 4);
}

std::string stopped_line(const Report& report) {
  if (!report.leaks.gaps.empty()) return "";
  for (const auto& [number, rank] : report.job.ranks) {
    if (!rank.facts.warned_s || !report.leaks.found.empty() || !report.leaks.too_young.empty()) continue;
    return fmt::format("  Rank {} was warned of its limit at {}, and that growth has since stopped.\n", number,
                       text::format_time(*rank.facts.warned_s));
  }
  return "";
}

std::string verdict_line(const Report& report) {
  const analysis::Leaks& leaks = report.leaks;
  if (leaks.found.empty() && !leaks.too_young.empty()) {
    return fmt::format(
        "Too short to tell: memory began to rise at {}, and the data ends at {}. Run longer, or ask again later.\n",
        text::format_time(leaks.too_young.front().grounds.since_s), text::format_time(leaks.window_s->second));
  }
  if (leaks.verdict == analysis::Leaks::Verdict::too_short) {
    return fmt::format(
        "Too short to tell: {} was recorded between start-up and teardown, and a verdict needs {:g} s.\n",
        text::format_time(leaks.longest_s), analysis::LeakCriteria::kShortestS);
  }
  const std::string suppressed = leaks.suppressed > 0 ? fmt::format(", and {} suppressed", leaks.suppressed) : "";
  if (leaks.verdict == analysis::Leaks::Verdict::incomplete) {
    return fmt::format("Incomplete: nothing keeps growing from {} to {}{}, but a gap could hide a leak.\n",
                       text::format_time(leaks.window_s->first), text::format_time(leaks.window_s->second), suppressed);
  }
  const std::string found = leaks.found.empty() ? "No leak" : text::counted(std::ssize(leaks.found), "leak");
  return fmt::format("{}{}, judged from {} to {}.\n", found, suppressed, text::format_time(leaks.window_s->first),
                     text::format_time(leaks.window_s->second));
}

template <typename Cells>
std::string list_section(const Report& report, const char* title, std::vector<std::string> heads,
                         const std::vector<std::size_t>& ids, Cells cells,
                         const std::map<std::size_t, std::vector<int>>& ranks = {}) {
  TextTable table("rrlllll");
  heads.insert(heads.end(), {"kind", "ranks", "site"});
  table.add(std::move(heads));
  for (const std::size_t id : ids) {
    const analysis::Site& site = report.sites[id];
    if (!report.all && (table.rows() > kListed || (site.component == analysis::kMpiComponent && site.is_in_bytes())))
      continue;
    std::vector<std::string> row = cells(site);
    row.insert(row.end(), {kMemoryKindNames[index_of(site.kind)],
                           text::printable(text::format_rank_list(ranks.contains(id) ? ranks.at(id) : site.ranks), 16),
                           function_phrase(site.at), place_phrase(site.at), origin_phrase(site)});
    table.add(std::move(row));
  }
  return fmt::format("\n{}\n{}", title, table.rows() > 1 ? table.render(2) : "  None.\n");
}

}  // namespace

std::string rate_phrase(const Report& report, const analysis::Leak& leak) {
  const bool of_objects = is_of_objects(report, leak);
  return pace_phrase(of_objects ? leak.count_per_s : leak.bytes_per_s, of_objects);
}

std::string leak_entry(const Report& report, std::size_t index) {
  const analysis::Leak& leak = report.leaks.found[index];
  const std::string title = fmt::format("{}. {}", index + 1, leak.site ? "Leak" : "Growth");
  return leak_lines(report, leak, title, report.all ? SIZE_MAX : kFrames) + evidence_line(leak) +
         facts_line(report, leak);
}

std::string doubt_lines(const Report& report) {
  const auto shown = [&](const std::vector<analysis::Leak>& all) {
    return std::span(all).first(report.all ? all.size() : std::min(all.size(), kDoubts));
  };
  std::string text;
  for (const analysis::Leak& rise : shown(report.leaks.too_young))
    text += "\n" + leak_lines(report, rise, kYoungTitle, report.all ? SIZE_MAX : kSummaryFrames) + evidence_line(rise);
  TextTable table("rlll");
  for (const analysis::Leak& history : shown(report.leaks.released)) {
    const analysis::Grounds& grounds = history.grounds;
    const analysis::NamedFrame& at = report.sites[*history.site].at;
    table.add({held_phrase(report, history), function_phrase(at), place_phrase(at),
               fmt::format("{}freed at {}", grounds.steps > 0 ? text::counted(grounds.steps, "step") + ", " : "",
                           text::format_time(grounds.released_s))});
  }
  return table.rows() == 0
             ? text
             : text + "\nRemark: these filled for a while, and the program then freed them\n" + table.render(2);
}

std::string worst_leak_lines(const Report& report) {
  const std::vector<analysis::Leak>& found = report.leaks.found;
  if (found.empty()) return "";
  const std::string others = found.size() > 1 ? fmt::format("  And {} more.\n", found.size() - 1) : "";
  return leak_lines(report, found.front(), found.front().site ? "Leak" : "Growth", kSummaryFrames) + others;
}

std::string young_rise_lines(const Report& report) {
  if (!report.leaks.found.empty() || report.leaks.too_young.empty()) return "";
  return leak_lines(report, report.leaks.too_young.front(), kYoungTitle, kSummaryFrames);
}

std::string no_leak_lines(const Report& report) {
  using Verdict = analysis::Leaks::Verdict;
  if (const std::string rise = young_rise_lines(report); !rise.empty()) return rise + gap_lines(report.leaks.gaps, 4);
  switch (report.leaks.verdict) {
    case Verdict::none:
      return (report.oom.ran_out() ? "  No leak led up to that.\n" : "  No leak: nothing keeps growing.\n") +
             stopped_line(report);
    case Verdict::too_short:
      return "  The run is too short to judge for leaks.\n";
    case Verdict::incomplete:
      return "  Incomplete: nothing keeps growing in this data, but a gap could hide a leak.\n" +
             gap_lines(report.leaks.gaps, 4);
    default:
      return "";
  }
}

std::string imbalance_lines(const Report& report) {
  const auto imbalance = analysis::find_imbalance(report.job, report.sites, report.leaks);
  if (!imbalance) return "";
  return fmt::format(
      "\nImbalance: apart from any leak, rank {} asks for {} at its peak, and the median rank ({}) for {}\n{}",
      imbalance->rank, text::format_size(imbalance->peak), imbalance->median_rank,
      text::format_size(imbalance->median_peak), share_lines(report.sites, imbalance->extra, 2, "+"));
}

std::string leaks_text(const Report& report, const LeakLists& lists) {
  std::string text = verdict_line(report) + headline(report) + "\n" + failure_line(report.job) + stopped_line(report) +
                     gap_lines(report.leaks.gaps, 2);
  const std::vector<analysis::Leak>& found = report.leaks.found;
  std::vector<analysis::Site> sites;
  for (std::size_t index = 0; index < found.size() && (report.all || index < kLeaks); ++index) {
    text += "\n" + leak_entry(report, index);
    if (found[index].site) sites.push_back(report.sites[*found[index].site]);
  }
  if (!report.all && found.size() > kLeaks) text += fmt::format("\n  --all shows {} more.\n", found.size() - kLeaks);
  text += holders_advice(report) + doubt_lines(report) + imbalance_lines(report);
  if (lists.unfreed) {
    text += list_section(
        report, "Never freed, but not growing", {"at end", "blocks"},
        analysis::unfreed_sites(report.sites, report.leaks),
        [](const analysis::Site& site) {
          return std::vector{amount_phrase(site, site.usage.live()), count_phrase(site.usage.live_blocks())};
        },
        analysis::ranks_holding(report.job, report.sites));
  }
  if (lists.churn) {
    text += list_section(
        report, "Most often allocated and freed again", {"allocations", "in all"},
        analysis::churning_sites(report.sites), [](const analysis::Site& site) {
          return std::vector{count_phrase(site.usage.allocations()), amount_phrase(site, site.usage.allocated())};
        });
  }
  const std::string warnings = warning_lines(report.overview.warnings, report.leaks.gaps) +
                               warning_lines(analysis::naming_warnings(report.job, sites));
  return text + (warnings.empty() ? "" : "\n" + warnings);
}

}  // namespace memtrace::cli
