#include <fmt/core.h>

#include <algorithm>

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

}  // namespace

std::string summary_text(const Report& report, const std::string& path, Bytes file_size) {
  constexpr std::size_t kSummarySites = 3;
  std::string text = fmt::format("memtrace: {}\n", headline(report)) + request_line(report);
  const std::string death = oom_verdict_lines(report);
  const std::string leak = worst_leak_lines(report) + young_rise_lines(report);
  const std::string faults = device_fault_lines(report, 1, 2);
  text += (death.empty() ? failure_line(report.job) : "\n" + death) + faults + (leak.empty() ? "" : "\n" + leak);

  TextTable table("llrl");
  for (const analysis::Site& site :
       report.top_sites(leak.empty() && death.empty() && faults.empty() ? kSummarySites : 0)) {
    if (site.usage.at_peak().value == 0) continue;
    table.add({function_phrase(site.at), place_phrase(site.at), size_phrase(site.usage.at_peak()),
               fmt::format("{}{}", kMemoryKindNames[index_of(site.kind)],
                           report.job.facts.size > 1 ? " on " + text::ranks_phrase(site.ranks) : "")});
  }
  if (const std::string sites = table.render(4); !sites.empty()) text += "\n  Largest at the peak:\n" + sites;
  std::vector<std::string> warnings = report.overview.warnings;
  if (analysis::first_failure(report.job)) {
    std::ranges::replace(warnings, analysis::unfinished_warning(report.overview),
                         std::string("other ranks were still running, and the file is completed as they end"));
  }
  return text + fmt::format("\n{}  Wrote {} ({}). Next: memtrace {} {}\n", warning_lines(warnings),
                            text::printable(path), text::format_size(file_size),
                            !death.empty()  ? "oom"
                            : !leak.empty() ? "leaks"
                                            : "report",
                            text::shell_word(path));
}

}  // namespace memtrace::cli
