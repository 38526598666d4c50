#include "aggregator/analysis/leaks/process_growth.h"

#include <algorithm>
#include <span>

#include "aggregator/analysis/leaks/by_ages.h"
#include "aggregator/analysis/leaks/by_level.h"
#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

// A part that rises by more has been judged by itself.
bool rises_a_little(const Part& part, double floor) {
  const Curve& curve = part.curve;
  int rises = 0;
  for (std::size_t cell = kThresholds.start_up; cell + 1 < kCells; ++cell)
    rises += curve[cell + 1] > curve[cell] ? 1 : 0;
  const auto [lowest, highest] =
      std::ranges::minmax(std::span(curve).first(kCells - kThresholds.longest_lull).subspan(kThresholds.start_up));
  return rises >= 2 &&
         highest - lowest < floor + std::min(floor, static_cast<double>(usage_of({&part}).at_peak().error));
}

// Ages are the better evidence, but are kept only for stacks that hold much. The level sums them all.
std::optional<SiteGrowth> judge_site(const SiteParts& all, std::size_t site) {
  std::optional<SiteGrowth> aged = judge_by_ages(all, site);
  std::optional<SiteGrowth> level = judge_by_level(all, all.by_site().at(site));
  if (aged && aged->is_leak) {
    if (!level || !level->is_leak) return aged;
    const Grounds grounds = aged->grounds;
    const bool is_sure = aged->is_sure || level->is_sure;
    if (level->per_s > kThresholds.unaged_pace * aged->per_s) aged = std::move(level);
    aged->grounds = grounds;
    aged->is_sure = is_sure;
    return aged;
  }
  keep_graver(aged, std::move(level));
  if (!aged || !aged->is_leak) keep_graver(aged, judge_by_climbs(all, site));
  return aged;
}

void add_growth(const SiteParts& all, std::vector<SiteGrowth>& found) {
  Parts rest;
  for (const auto& [site, parts] : all.by_site()) {
    std::optional<SiteGrowth> growth = judge_site(all, site);
    const bool is_explained = growth && growth->is_suspect();
    if (growth) found.emplace_back(std::move(*growth)).site = site;
    for (const Part& part : parts) {
      if (!is_explained && rises_a_little(part, all.floor())) rest.push_back(&part);
    }
  }
  // A leak may be spread over sites, none of which grows enough. It goes by the name of the largest.
  auto spread = rest.size() > 1 ? judge_spread(all, rest) : std::nullopt;
  if (!spread || spread->stacks.empty()) return;
  spread->site = all.site_of(std::ranges::max(spread->stacks, {}, &std::pair<FrameId, double>::second).first);
  std::erase_if(spread->stacks, [&](const auto& stack) { return all.site_of(stack.first) != spread->site; });
  std::erase_if(found, [&](const SiteGrowth& other) { return other.site == spread->site && !other.is_leak; });
  found.push_back(std::move(*spread));
}

// Loading a large package from a slow file system can fill most of a short run, but it comes to an end.
bool comes_from_imports(const SiteGrowth& growth, const Sites& sites) {
  const Site& site = sites[*growth.site];
  if (!site.at.is_python) return false;
  double balance = 0;
  for (const auto& [stack, rise] : growth.stacks) balance += sites.is_import(stack, site.kind) ? rise : -rise;
  return balance > 0;
}

}  // namespace

void SiteGrowth::weigh_length(double run_s, bool outlives_its_blocks) {
  if (!is_leak) return;
  const double length_s = grounds.until_s - grounds.since_s;
  const bool was_freed = grounds.released_s != 0;
  const double longest_s = was_freed ? kThresholds.long_enough_freed_s : kThresholds.long_enough_s;
  const double enough_s = grounds.frees_others ? kThresholds.short_length_s(run_s)
                                               : std::min(run_s * kThresholds.long_enough / kCells, longest_s);
  if (outlives_its_blocks && length_s >= enough_s) {
    is_sure = is_sure && (grounds.frees_others || length_s * kCells >= run_s * kThresholds.long_enough);
    return;
  }
  is_leak = is_sure = false;
  doubt = was_freed ? Doubt::released : Doubt::too_young;
}

void keep_graver(std::optional<SiteGrowth>& best, std::optional<SiteGrowth> other) {
  if (other && (!best || other->gravity() > best->gravity())) best = std::move(other);
}

std::vector<SiteGrowth> growth_in(const Job& job, const Process& process, const Timeline& timeline, const Sites& sites,
                                  const LeakCriteria& criteria) {
  std::vector<SiteGrowth> found;
  for (std::size_t index = 0; index < kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    if (process.series.contains({Subject::total, kind}))
      add_growth(SiteParts(job, process, kind, timeline, sites, criteria), found);
  }
  std::erase_if(found,
                [&](const SiteGrowth& growth) { return growth.is_suspect() && comes_from_imports(growth, sites); });
  return found;
}

}  // namespace memtrace::analysis
