#include "launcher/views/report.h"

#include <algorithm>

#include "aggregator/model/outlines.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::cli {
namespace {

// The views show the stacks of these ranks by themselves.
void fill_in_notable(Job& job) {
  std::vector<Rank*> ranks;
  for (auto& [number, rank] : job.ranks) ranks.push_back(&rank);
  if (std::ranges::none_of(ranks, &Rank::is_outline)) return settle_models(job);
  const auto peak_of = [](const Rank* rank) { return rank->facts.tree_pss.bytes; };
  std::ranges::stable_sort(ranks, {}, peak_of);
  Rank* first_largest = *std::ranges::max_element(ranks, {}, peak_of);
  for (Rank* rank : {first_largest, ranks.back(), ranks[(ranks.size() - 1) / 2]}) fill_in(*rank);
  if (const auto failed = analysis::first_failure(job)) fill_in(job.ranks.at(*failed));
  settle_models(job);
}

// The overview is of the whole job, but for the gaps and nodes that are of none of the ranks.
analysis::Overview narrow(Job& job, std::map<int, Rank>& left_out, const ReportOptions& options) {
  for (auto& [number, rank] : job.ranks) {
    if (!options.memory_limit) break;
    Limits limits = rank.limits();
    limits.limit = *options.memory_limit;
    limits.source = LimitSource::given;
    limits.used.reset();
    rank.tables.limits = {limits};
  }
  analysis::Overview overview = analysis::overview_of(job);
  if (options.ranks.empty()) {
    fill_in_notable(job);
    return overview;
  }
  text::require_ranks_below(job.facts.size, options.ranks);
  const auto is_chosen = [&](int rank) { return std::ranges::binary_search(options.ranks, rank); };
  std::erase_if(overview.gaps, [&](const analysis::JobGap& gap) { return !is_chosen(gap.ranks.front()); });
  std::erase_if(overview.devices,
                [&](const analysis::DeviceOverview& device) { return std::ranges::none_of(device.ranks, is_chosen); });
  std::erase_if(overview.nodes,
                [&](const analysis::NodeOverview& node) { return std::ranges::none_of(node.ranks, is_chosen); });

  for (auto rank = job.ranks.begin(); rank != job.ranks.end();) {
    const auto each = rank++;
    if (!is_chosen(each->first)) left_out.insert(job.ranks.extract(each));
  }
  fill_in_notable(job);
  return overview;
}

}  // namespace

Report::Report(Job whole, const ReportOptions& options)
    : job(std::move(whole)),
      overview(narrow(job, left_out, options)),
      sites(job, options.rules),
      resident(analysis::resident_at_peak(job, sites)),
      leaks(analysis::find_leaks(job, overview, sites, options.criteria)),
      oom(analysis::explain_oom(job, overview, sites, options.aftermath)),
      device_calls(analysis::device_calls_of(job, sites)),
      load(analysis::load_of(job)),
      least_growth(options.criteria.threshold.value_or(analysis::LeakCriteria::kDefaultThreshold)),
      all(options.all) {}

std::vector<std::size_t> Report::top_site_ids(std::size_t limit) const {
  std::vector<std::size_t> ids;
  for (std::size_t id = 0; id < sites.all().size(); ++id) {
    if (all ||
        (sites[id].component != analysis::kMpiComponent && sites[id].is_in_bytes() && !sites[id].is_labelled_elsewhere))
      ids.push_back(id);
  }
  // A site may hold more at the end than at the peak.
  std::ranges::stable_sort(ids, std::greater(), [this](std::size_t id) {
    const analysis::UsageSum& usage = sites[id].usage;
    return resident[id] + std::max<Bytes>(0, usage.live().value - usage.at_peak().value);
  });
  ids.resize(std::min(ids.size(), limit));
  return ids;
}

const analysis::Site* Report::site_of(const analysis::Leak& leak) const {
  if (leak.site) return &sites[*leak.site];
  return leak.owner && leak.owner->place ? &*leak.owner->place : nullptr;
}

std::vector<analysis::JobGap> Report::gaps() const {
  return analysis::gaps_for(overview.gaps, analysis::Question::anything, {least_growth});
}

std::vector<analysis::Site> Report::top_sites(std::size_t limit) const {
  std::vector<analysis::Site> top;
  for (const std::size_t id : top_site_ids(limit)) top.push_back(sites[id]);
  return top;
}

}  // namespace memtrace::cli
