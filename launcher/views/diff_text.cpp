#include <fmt/core.h>

#include <algorithm>

#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kChanges = 12;

std::string change_phrase(const analysis::Site& site, const analysis::Estimate& before,
                          const analysis::Estimate& after) {
  const std::int64_t change = after.value - before.value;
  return change == 0 ? "0" : (change > 0 ? "+" : "-") + amount_phrase(site, {std::abs(change), 0});
}

// Empty if nearly all was touched. `both` is a Change or the whole Diff.
template <typename Both>
std::string resident_phrase(const Both& both) {
  const Bytes untouched = std::max(both.before.value - both.resident_before, both.after.value - both.resident_after);
  if (untouched <= std::max<Bytes>(1 << 20, std::max(both.before.value, both.after.value) / 20)) return "";
  return fmt::format("(resident: {}, then {})", text::format_size(both.resident_before),
                     text::format_size(both.resident_after));
}

}  // namespace

std::string diff_text(const Comparison& comparison) {
  const analysis::Diff& diff = comparison.diff;
  const std::string resident = resident_phrase(diff);
  const auto& trends = comparison.trends;
  const std::string totals = trends ? fmt::format("{} on {}, then {} on {}", size_phrase(diff.before),
                                                  text::counted(comparison.before.job.facts.size, "rank"),
                                                  size_phrase(diff.after), comparison.after.job.facts.size)
                                    : fmt::format("{}, then {}", size_phrase(diff.before), size_phrase(diff.after));
  std::string text = fmt::format("{} {}: {}{}{}\n",
                                 diff.regression           ? "Regression"
                                 : comparison.gaps.empty() ? "No regression"
                                                           : "Incomplete, as a gap could hide a regression",
                                 comparison.title, totals, comparison.of_moments ? "" : " at the peak",
                                 resident.empty() ? "" : " " + resident);
  text += gap_lines(comparison.gaps);
  TextTable table("rrrrllllll");
  table.add({"before", "after", "change", comparison.of_moments ? "" : "at the end", "kind", "site"});
  std::size_t left_out = 0;
  for (const analysis::Change& change : diff.changes) {
    if (trends && !change.regression) continue;
    const analysis::Site site = change.place();
    const bool is_mpis = site.component == analysis::kMpiComponent && !change.regression;
    if (!comparison.after.all && (table.rows() > kChanges || is_mpis || site.is_labelled_elsewhere)) {
      ++left_out;
      continue;
    }
    table.add({amount_phrase(site, change.before), amount_phrase(site, change.after),
               change_phrase(site, change.before, change.after),
               comparison.of_moments ? "" : change_phrase(site, change.live_before, change.live_after),
               kMemoryKindNames[index_of(site.kind)], function_phrase(site.at), place_phrase(site.at),
               origin_phrase(site), resident_phrase(change), change.regression ? "<- regression" : ""});
  }
  if (table.rows() > 1) text += "\nSites that changed (bytes requested, summed over ranks)\n" + table.render(2);
  if (left_out > 0) text += fmt::format("  --all shows {} more, smaller or MPI's own.\n", left_out);
  if (trends) text += trends_text(*trends, static_cast<double>(comparison.after.job.facts.size), comparison.after.all);
  std::vector<std::string> warnings = comparison.after.overview.warnings;
  if (&comparison.before != &comparison.after) {
    warnings.insert(warnings.end(), comparison.before.overview.warnings.begin(),
                    comparison.before.overview.warnings.end());
    if (!trends && comparison.before.job.ranks.size() != comparison.after.job.ranks.size())
      warnings.emplace_back("the runs have different numbers of ranks");
  }
  std::vector<analysis::JobGap> said(comparison.gaps.size());
  std::ranges::transform(comparison.gaps, said.begin(), &FileGap::gap);
  return text + warning_lines(warnings, said);
}

}  // namespace memtrace::cli
