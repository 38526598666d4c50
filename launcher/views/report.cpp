#include "launcher/views/report.h"

#include <algorithm>

#include "agent/text/rank_list.h"

namespace memtrace {
namespace {

// The overview is of the whole job, but for the nodes that have none of the ranks.
Overview narrow(Job& job, std::map<int, Rank>& left_out, const ReportOptions& options) {
  for (auto& [number, rank] : job.ranks) {
    if (!options.memory_limit) break;
    Limits limits = rank.limits();
    limits.limit = *options.memory_limit;
    limits.source = "given";
    limits.used.reset();
    rank.notes.limits = {limits};
  }
  Overview overview = overview_of(job);
  if (options.ranks.empty()) return overview;
  require_ranks_below(job.facts.size, options.ranks);
  const auto is_chosen = [&](int rank) { return std::ranges::binary_search(options.ranks, rank); };
  std::erase_if(overview.devices,
                [&](const DeviceOverview& device) { return std::ranges::none_of(device.ranks, is_chosen); });
  std::erase_if(overview.nodes, [&](const NodeOverview& node) { return std::ranges::none_of(node.ranks, is_chosen); });

  for (auto rank = job.ranks.begin(); rank != job.ranks.end();) {
    const auto each = rank++;
    if (!is_chosen(each->first)) left_out.insert(job.ranks.extract(each));
  }
  return overview;
}

}  // namespace

Report::Report(Job whole, const ReportOptions& options)
    : job(std::move(whole)),
      overview(narrow(job, left_out, options)),
      sites(job, options.rules),
      leaks(find_leaks(job, overview, sites, options.criteria)),
      oom(explain_oom(job, overview, sites)),
      device_calls(device_calls_of(job, sites)),
      load(load_of(job)),
      all(options.all) {}

std::vector<Site> Report::top_sites(std::size_t limit) const {
  std::vector<Site> top;
  for (const Site& site : sites.all()) {
    if (top.size() == limit) break;
    if (all || (site.component != kMpiComponent && site.is_in_bytes())) top.push_back(site);
  }
  return top;
}

}  // namespace memtrace
