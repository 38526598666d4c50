#include "launcher/views/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/text/rank_list.h"
#include "agent/text/user_error.h"

namespace memtrace {

std::vector<Site> Report::top_sites(std::size_t limit) const {
  std::vector<Site> top;
  for (const Site& site : sites) {
    if (top.size() == limit) break;
    if (all || site.component != kMpiComponent) top.push_back(site);
  }
  return top;
}

Report make_report(Job& job, const std::vector<int>& ranks, const SiteRules& rules, bool all) {
  Overview overview = overview_of(job);
  if (!ranks.empty()) {
    if (ranks.back() >= job.facts.size) {
      throw UserError(fmt::format("--ranks: the job has no rank {}", *std::ranges::lower_bound(ranks, job.facts.size)),
                      fmt::format("choose from 0 to {}", job.facts.size - 1));
    }
    const auto is_chosen = [&](int rank) { return std::ranges::binary_search(ranks, rank); };
    std::erase_if(overview.nodes,
                  [&](const NodeOverview& node) { return std::ranges::none_of(node.ranks, is_chosen); });
    std::erase_if(job.ranks, [&](const auto& rank) { return !is_chosen(rank.first); });
  }
  return {job, std::move(overview), find_sites(job, rules), all};
}

}  // namespace memtrace
