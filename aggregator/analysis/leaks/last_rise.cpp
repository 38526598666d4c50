#include "aggregator/analysis/leaks/last_rise.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

constexpr double kLongestS = 60;

}  // namespace

std::optional<SiteGrowth> last_rise_of(const Rank& rank, const Sites& sites, const LeakCriteria& criteria) {
  if (!rank.facts.nears_limit && rank.tables.dangers.empty() && rank.facts.end.kind != EndKind::oom)
    return std::nullopt;
  const double to_s = rank.facts.end_s;
  const double length_s = std::min((to_s - rank.facts.start_s) / 4, kLongestS);
  const double rise = rise_since(rank.tree_pss, to_s - length_s);
  if (rise <= static_cast<double>(criteria.threshold.value_or(LeakCriteria::kDefaultThreshold))) return std::nullopt;
  SiteGrowth growth{.doubt = Doubt::too_young,
                    .rise = rise,
                    .per_s = rise / length_s,
                    .held = rise,
                    .grounds = {.basis = Basis::last_rise, .since_s = to_s - length_s, .until_s = to_s}};
  double most = rise / 2;
  for (const auto& [id, process] : rank.processes) {
    for (const RecentGrowth& recent : process.tables.recent_growth) {
      const auto grown = static_cast<double>(recent.grown);
      const auto history = process.series.find({Subject::stack, recent.kind, recent.stack});
      const bool is_calm = !rank.facts.history_end_s && history != process.series.end() &&
                           rise_since(history->second, to_s - length_s) < rise / 2;
      if (grown <= most || is_calm || is_on_device(recent.kind)) continue;
      most = grown;
      growth.site = sites.id_of(recent.stack, recent.kind);
      growth.stacks = {{recent.stack, rise}};
    }
  }
  return growth;
}

}  // namespace memtrace::analysis
