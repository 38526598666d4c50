#include "aggregator/serve/chosen_nodes.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "share/lib/os/log.h"
#include "share/lib/os/process.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"

namespace memtrace::aggregator {

void settle_chosen_nodes(const wire::Launch& launch, Job& job) {
  if (launch.attached() || launch.settings().nodes().empty()) return;
  job.facts.chosen.clear();
  for (const auto& [number, rank] : job.ranks) job.facts.chosen.push_back(number);
  // A launcher waits for whoever holds a rank's standard error.
  if (!job.ranks.empty() && !launch.settings().verbose()) dup2(STDOUT_FILENO, STDERR_FILENO);
  if (!job.finished) return;

  std::vector<std::string> silent(launch.settings().nodes().begin(), launch.settings().nodes().end());
  std::erase_if(silent, [&](const std::string& node) {
    return std::ranges::any_of(job.nodes, [&](const auto& known) { return text::is_same_host(known.first, node); });
  });
  if (silent.empty()) return;
  const std::string warning = fmt::format("--nodes names {}, where no rank was profiled",
                                          text::printable(fmt::format("{}", fmt::join(silent, ", ")), 200));
  job.warnings.push_back(warning);
  if (!job.ranks.empty()) return;
  os::log_warning(
      fmt::format("{}.\n  To mend it: name nodes of the job as `hostname` does there, such as {}. They must share the "
                  "output's folder",
                  warning, text::printable(os::host_name())));
}

}  // namespace memtrace::aggregator
