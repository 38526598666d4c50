#include "aggregator/analysis/leaks/by_level.h"

#include <algorithm>
#include <span>

#include "aggregator/analysis/leaks/fate.h"
#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

GrowthRules rules_for(const SiteParts& all, const UsageSum& usage, const Curve& level, double cell_s) {
  const double turnover = static_cast<double>(usage.allocated().value) /
                          std::max(std::ranges::max(level), static_cast<double>(usage.live().value));
  return {.cell_s = cell_s,
          .floor = all.floor(),
          .error = static_cast<double>(std::max(usage.live().error, usage.at_peak().error)),
          .never_freed = turnover<kThresholds.never_freed, .turns_over = turnover> kThresholds.turns_over};
}

// `parts` have curves on that timeline.
SiteGrowth describe(const SiteParts& all, const Timeline& timeline, const Parts& parts, const Growth& growth) {
  SiteGrowth result{.is_leak = true,
                    .is_sure = growth.is_sure,
                    .rise = growth.rise,
                    .per_s = growth.per_s,
                    .grounds = timeline.grounds_of(growth, sum_of(parts))};
  UsageSum usage;
  double level = 0;
  std::vector<std::pair<FrameId, double>> shares;
  for (const Part* part : parts) {
    const double rise = growth.change_in(part->curve);
    if (rise <= growth.rise / 20 / static_cast<double>(parts.size())) continue;
    level += part->curve[growth.last];
    double whole = 0;
    for (const Usage* stack : part->stacks) whole += static_cast<double>(largest_of(*stack) + 1);
    for (const Usage* stack : part->stacks) {
      usage.add(*stack);
      shares.emplace_back(stack->stack, rise * static_cast<double>(largest_of(*stack) + 1) / whole);
    }
  }
  // What it still holds is known better than what it held before a teardown.
  const Estimate live = usage.live();
  const bool still_held = static_cast<double>(live.value) >= kThresholds.still_held * level;
  const Estimate held = still_held ? live : usage.at_peak();
  result.held = std::max(static_cast<double>(held.value), still_held ? 0 : level);
  result.held_error = static_cast<double>(held.error);
  const double mean_size =
      static_cast<double>(usage.allocated().value) / std::max(1.0, static_cast<double>(usage.allocations().value));
  result.blocks = still_held ? static_cast<double>(usage.live_blocks().value) : result.held / std::max(1.0, mean_size);
  if (!still_held) result.grounds.released_s = all.timeline().to_s();
  all.name_stacks(result, shares);
  return result;
}

// Whether it has lasted longer than any of the site's blocks is known to live. If not, it may be one tooth of a saw.
bool outlives_its_blocks(const SiteParts& all, const Parts& parts, SiteGrowth& growth) {
  Grounds& grounds = growth.grounds;
  if (grounds.released_s == 0) grounds.lifetime_s = all.lifetime_of(parts);
  const double lifetimes = grounds.basis == Basis::bursts ? kThresholds.least_lifetimes : 1;
  return lifetimes * grounds.lifetime_s <= kThresholds.lifetime_leeway * (grounds.until_s - grounds.since_s);
}

void follow_release(const SiteParts& all, const Curve& level, SiteGrowth& growth) {
  const auto freed_s = release_of(all.timeline(), level, growth.grounds, growth.rise);
  growth.grounds.released_s = freed_s.value_or(growth.grounds.released_s);
  if (growth.grounds.released_s != 0) all.weigh_release(growth, level);
}

// Whether growth that has slowed goes on is for ages to say, where there are any.
bool is_left_to_ages(const SiteParts& all, const Parts& parts, const Curve& level, const Growth& growth) {
  const double early = level[growth.last / 2] - level[kThresholds.start_up / 2];
  const double late = level[growth.last] - level[growth.last / 2];
  return early > 2 * late && 2 * all.surviving_in(parts) > level[growth.last];
}

std::optional<SiteGrowth> judge(const SiteParts& all, const Parts& parts, bool only_steady = false) {
  const Curve level = sum_of(parts);
  GrowthRules rules = rules_for(all, usage_of(parts), level, all.timeline().cell_s());
  rules.only_steady = only_steady;
  const auto growth = find_growth(level, rules);
  if (!growth || is_left_to_ages(all, parts, level, *growth) || !all.is_new_memory(parts, *growth)) return std::nullopt;
  SiteGrowth found = describe(all, all.timeline(), parts, *growth);
  if (growth->last + 1 < kCells || found.grounds.released_s != 0) follow_release(all, level, found);
  if (found.is_leak && !outlives_its_blocks(all, parts, found)) found.weigh_length(all.timeline().length_s(), false);
  return found;
}

std::optional<SiteGrowth> near_miss(const SiteParts& all, const Parts& parts) {
  const Curve sum = sum_of(parts);
  const auto last = static_cast<std::size_t>(sum.rend() - std::max_element(sum.rbegin(), sum.rend())) - 1;
  Growth growth{kThresholds.start_up, last, 0, 0, false};
  // Blocks that are yet to be freed are no rise.
  const std::size_t settled = all.timeline().cell_at(all.timeline().start_of(last) - all.lifetime_of(parts));
  growth.rise = std::ranges::min(std::span(sum).subspan(settled, last - settled + 1)) - sum[growth.first];
  if (last < kCells * 3 / 4 || growth.rise < all.floor() / 2 || sum[last] - sum[kCells / 2] < growth.rise / 4)
    return std::nullopt;
  growth.per_s = growth.rise / (all.timeline().cell_s() * static_cast<double>(last - growth.first));
  SiteGrowth result = describe(all, all.timeline(), parts, growth);
  result.is_leak = false;
  return result;
}

std::optional<SiteGrowth> judge_climb(const SiteParts& all, const Part& whole, const Usage& usage,
                                      const History& climb) {
  const Timeline timeline = all.timeline().since(climb.samples.front().time_s);
  if (timeline.length_s() <= 0) return std::nullopt;
  const Part part{timeline.curve_of(climb), {&usage}};
  const auto growth = find_growth(part.curve, rules_for(all, usage_of({&part}), part.curve, timeline.cell_s()));
  if (!growth) return std::nullopt;
  SiteGrowth found = describe(all, timeline, {&part}, *growth);
  if (!all.is_new_memory({&whole}, found.grounds, found.rise)) return std::nullopt;
  if (found.grounds.released_s != 0) follow_release(all, whole.curve, found);
  found.is_sure = false;
  found.weigh_length(all.timeline().length_s(), outlives_its_blocks(all, {&part}, found));
  return found;
}

}  // namespace

// The site as a whole or, as another of its paths may drown the leak, the paths that grow by themselves.
std::optional<SiteGrowth> judge_by_level(const SiteParts& all, const std::vector<Part>& parts) {
  Parts together;
  together.reserve(parts.size());
  for (const Part& part : parts) together.push_back(&part);
  std::optional<SiteGrowth> best = judge(all, together);
  if (best && best->is_leak) return best;
  const auto leaks = [&](const Part& part, bool only_steady) {
    const auto growth = judge(all, {&part}, only_steady);
    return growth && growth->is_leak;
  };
  std::vector<Part> alone = parts;
  Parts growing;
  for (Part& part : alone) {
    // A stack may have been given its series late, and then only seems to jump from nothing.
    const auto first = std::ranges::find_if(part.curve, [](double level) { return level > 0; });
    const bool grows = parts.size() > 1 && leaks(part, false);
    if (!grows && first != part.curve.end()) std::fill(part.curve.begin(), first, *first);
    if (grows || leaks(part, true)) growing.push_back(&part);
  }
  if (!growing.empty()) keep_graver(best, judge(all, growing));
  return best ? best : near_miss(all, together);
}

std::optional<SiteGrowth> judge_spread(const SiteParts& all, const Parts& parts) {
  std::optional<SiteGrowth> growth = judge(all, parts, true);
  if (!growth || !growth->is_leak) return std::nullopt;
  growth->is_sure = false;
  growth->grounds.basis = Basis::spread;
  return growth;
}

std::optional<SiteGrowth> judge_by_climbs(const SiteParts& all, std::size_t site) {
  std::map<FrameId, History> climbs;
  for (const ClimbLevel& row : all.process().tables.climbs) {
    if (row.kind == all.kind() && all.site_of(row.stack) == site)
      climbs[row.stack].samples.push_back({row.time_s, row.live, row.live});
  }
  std::optional<SiteGrowth> best;
  for (const Part& part : all.by_site().at(site)) {
    for (const Usage* usage : part.stacks) {
      if (const auto climb = climbs.find(usage->stack); climb != climbs.end())
        keep_graver(best, judge_climb(all, part, *usage, climb->second));
    }
  }
  return best;
}

}  // namespace memtrace::analysis
