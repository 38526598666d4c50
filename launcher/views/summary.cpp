#include <fmt/core.h>

#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"
#include "launcher/views/phrases.h"
#include "launcher/views/views.h"

namespace memtrace {

std::string summary_text(const Report& report, const std::string& path, Bytes file_size) {
  constexpr std::size_t kSummarySites = 3;
  std::string text = fmt::format("memtrace: {}\n", headline(report));
  const std::string death = oom_verdict_lines(report);
  const std::string leak = worst_leak_lines(report);
  text += (death.empty() ? failure_line(report.job) : "\n" + death) + (leak.empty() ? "" : "\n" + leak);

  TextTable table("llrl");
  for (const Site& site : report.top_sites(leak.empty() && death.empty() ? kSummarySites : 0)) {
    if (site.usage.at_peak().value == 0) continue;
    table.add({function_phrase(site.at), place_phrase(site.at), size_phrase(site.usage.at_peak()),
               fmt::format("{}{}", kMemoryKindNames[index_of(site.kind)],
                           report.job.facts.size > 1 ? " on " + ranks_phrase(site.ranks) : "")});
  }
  if (const std::string sites = table.render(4); !sites.empty()) text += "\n  Largest at the peak:\n" + sites;
  std::vector<std::string> warnings = report.overview.warnings;
  const bool is_ending = !report.job.finished && first_failure(report.job);
  if (is_ending) warnings.front() = "other ranks were still running, and the file is completed as they end";
  return text + fmt::format("\n{}  Wrote {} ({}). Next: memtrace {} {}\n", warning_lines(warnings), printable(path),
                            format_size(file_size),
                            !death.empty()  ? "oom"
                            : !leak.empty() ? "leaks"
                                            : "report",
                            shell_word(path));
}

}  // namespace memtrace
