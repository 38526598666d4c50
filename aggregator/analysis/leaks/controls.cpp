#include "aggregator/analysis/leaks/controls.h"

#include <algorithm>

#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

struct Use {
  double allocated = 0;
  double held = 0;  // at the end, or at the peak if that is more
};
using UseByRank = std::map<int, Use>;

std::map<std::size_t, UseByRank> uses_of(const GrowthBySite& growth, const Job& job, const Sites& sites,
                                         const std::vector<int>& judged) {
  std::map<std::size_t, UseByRank> uses;
  for (const auto& [site, ranks] : growth) {
    const auto suspects = std::ranges::count_if(ranks, &SiteGrowth::is_suspect, &GrowthByRank::value_type::second);
    if (site && suspects > 0 && 2 * suspects <= std::ssize(judged)) uses[*site];
  }
  if (uses.empty()) return uses;
  for (const int number : judged) {
    for (const auto& [id, process] : job.ranks.at(number).processes) {
      for (const Usage& usage : process.usage) {
        const auto site = uses.find(sites.id_of(usage.stack, usage.kind).value_or(SIZE_MAX));
        if (site == uses.end()) continue;
        site->second[number].allocated += static_cast<double>(usage.allocated);
        site->second[number].held += static_cast<double>(std::max(usage.live, usage.at_peak));
      }
    }
  }
  return uses;
}

}  // namespace

bool is_chance(const GrowthByRank& alike) {
  int balance = 0;
  bool is_sure = false;
  for (const auto& [number, growth] : alike) {
    if (growth.doubt != Doubt::too_young) balance += growth.is_leak ? 1 : -1;
    is_sure |= growth.is_sure;
  }
  return balance < (is_sure ? 0 : 1);
}

void weigh_against_other_ranks(GrowthBySite& growth, const Job& job, const Sites& sites,
                               const std::vector<int>& judged) {
  for (const auto& [site, uses] : uses_of(growth, job, sites, judged)) {
    GrowthByRank& ranks = growth.at(site);
    // One pair of figures stands for them all: the most that any holds, and what half of the job's ranks allocate.
    double most_held = 0;
    std::vector<double> allocated;
    for (const auto& [number, use] : uses) {
      if (ranks.contains(number) && ranks.at(number).is_suspect()) continue;
      most_held = std::max(most_held, use.held);
      allocated.push_back(use.allocated);
    }
    if (2 * allocated.size() < judged.size()) continue;
    std::ranges::sort(allocated, std::greater());
    const double usual = allocated[(judged.size() + 1) / 2 - 1];
    for (auto& [number, grown] : ranks) {
      if (2 * usual < grown.rise || most_held * kThresholds.control_one_in > grown.held) continue;
      Grounds& grounds = grown.grounds;
      grounds.controls = static_cast<int>(allocated.size());
      if (grown.doubt == Doubt::too_young && grounds.released_s == 0 &&
          grounds.until_s - grounds.since_s >= std::max(kThresholds.short_length_s(grown.to_s - grown.from_s),
                                                        kThresholds.least_lifetimes * grounds.lifetime_s)) {
        grown.doubt = Doubt::none;
        grown.is_leak = true;
      } else if (grown.is_leak && grounds.controls > 1) {
        grown.is_sure = true;
      }
    }
  }
}

}  // namespace memtrace::analysis
