#include <fmt/core.h>

#include <algorithm>

#include "launcher/views/frameworks_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

// For the node that came nearest to what was asked for it.
std::string request_line(const Report& report) {
  const analysis::NodeOverview* fullest = nullptr;
  Bytes asked = 0;
  double share = 0;
  for (const analysis::NodeOverview& node : report.overview.nodes) {
    for (const int rank : node.ranks) {
      if (!report.job.ranks.contains(rank)) continue;
      for (const SlurmFacts& slurm : report.job.ranks.at(rank).tables.slurm) {
        const double used =
            slurm.requested > 0 ? static_cast<double>(node.peak.bytes) / static_cast<double>(*slurm.requested) : 0;
        if (used > share) std::tie(fullest, asked, share) = std::tuple(&node, *slurm.requested, used);
      }
    }
  }
  if (fullest == nullptr) return "";
  const bool has_every_rank = std::ssize(report.job.ranks) == report.job.facts.size;
  return fmt::format("  On {} {} peaked at {}, {:.0f}% of the {} asked of Slurm.\n", text::printable(fullest->host),
                     has_every_rank ? "the job" : "these ranks", text::format_size(fullest->peak.bytes), 100 * share,
                     text::format_size(asked));
}

// Sites, and among them the owners that were never allocated, if they hold a tenth of the job.
std::string largest_lines(const Report& report) {
  constexpr std::size_t kRows = 3;
  constexpr Bytes kLeastOwner = 8 << 20;
  const auto on = [&](const std::vector<int>& ranks) {
    return report.job.facts.size > 1 ? " on " + text::ranks_phrase(ranks) : "";
  };
  std::multimap<Bytes, std::vector<std::string>, std::greater<>> rows;
  for (const std::size_t id : report.top_site_ids(kRows)) {
    const analysis::Site& site = report.sites[id];
    if (site.usage.at_peak().value == 0) continue;
    const std::string untouched = untouched_phrase(report, id);
    const std::string array = array_phrase(site.array);
    rows.insert({report.resident[id],
                 {function_phrase(site.at), place_phrase(site.at), size_phrase(site.usage.at_peak()),
                  (site.named.empty() ? name_of(site.kind) : framework_phrase(site.named)) + on(site.ranks) +
                      (array.empty() ? "" : ", " + array) + (untouched.empty() ? "" : ", " + untouched)}});
  }
  std::vector<int> ranks;
  Bytes whole = 0;
  for (const auto& [number, rank] : report.job.ranks) {
    ranks.push_back(number);
    whole += rank.facts.tree_pss.bytes;
  }
  for (const auto& [owner, bytes, its_ranks] : analysis::owners_at_peak(report.job, ranks, report.sites)) {
    const bool is_users = owner.kind != OwnerKind::site && owner.kind != OwnerKind::code && is_needed(owner.kind);
    if (!is_users || bytes < std::max(kLeastOwner, whole / 10)) continue;
    rows.insert({bytes,
                 {owner_phrase(owner), owner.place ? place_phrase(owner.place->at) : "", text::format_size(bytes),
                  "resident" + on(its_ranks)}});
  }
  TextTable table("llrl");
  for (auto& [bytes, row] : rows) {
    if (table.rows() < kRows) table.add(std::move(row));
  }
  return rows.empty() ? "" : "\n  Largest at the peak:\n" + table.render(4);
}

// What comes last matters least.
std::string within_a_screen(const std::string& text) {
  constexpr int kMostLines = 18;
  if (std::ranges::count(text, '\n') <= kMostLines) return text;
  std::size_t end = 0;
  for (int line = 1; line < kMostLines; ++line) end = text.find('\n', end) + 1;
  return text.substr(0, end) + "  There is more in the file.\n";
}

}  // namespace

std::string summary_text(const Report& report, const std::string& path, Bytes file_size) {
  std::string text = fmt::format("memtrace: {}\n", headline(report)) + request_line(report);
  const std::string death = oom_verdict_lines(report);
  const std::string leak = worst_leak_lines(report) + young_rise_lines(report);
  const std::string faults = device_fault_lines(report, 1, 2);
  text += (death.empty() ? failure_line(report.job) : "\n" + death) + faults + (leak.empty() ? "" : "\n" + leak);

  if (leak.empty() && death.empty() && faults.empty()) text += largest_lines(report);
  std::vector<std::string> warnings = report.overview.warnings;
  if (analysis::first_failure(report.job)) {
    std::ranges::replace(warnings, analysis::unfinished_warning(report.overview),
                         std::string("other ranks were still running, and the file is completed as they end"));
  }
  return within_a_screen(text + "\n" + warning_lines(warnings)) +
         fmt::format("  Wrote {} ({}). Next: memtrace {} {}\n", text::printable(path), text::format_size(file_size),
                     !death.empty()  ? "oom"
                     : !leak.empty() ? "leaks"
                                     : "report",
                     text::shell_word(path));
}

}  // namespace memtrace::cli
