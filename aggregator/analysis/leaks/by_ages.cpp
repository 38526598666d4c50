#include "aggregator/analysis/leaks/by_ages.h"

#include <algorithm>

#include "aggregator/analysis/leaks/fate.h"
#include "aggregator/analysis/leaks/survival.h"
#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

using Rows = std::vector<const Survivors*>;

// Of survivors that are all still held, or were all freed.
class AgeJudge {
 public:
  AgeJudge(const SiteParts& all, std::size_t site, const Rows& rows) : all_(all), rows_(rows) {
    for (const Survivors* row : rows) amounts_[row->stack] += static_cast<double>(row->live);
    for (const Part& part : all.by_site().at(site)) {
      const auto is_aged = [&](const Usage* usage) { return amounts_.contains(usage->stack); };
      if (std::ranges::any_of(part.stacks, is_aged)) parts_.push_back(&part);
      for (const Usage* usage : part.stacks) {
        if (is_aged(usage)) usage_.add(*usage);
      }
    }
  }

  [[nodiscard]] std::optional<SiteGrowth> judge() const {
    if (parts_.empty()) return std::nullopt;
    const Timeline& timeline = all_.timeline();
    const Curve level = sum_of(parts_);
    SurvivalRules rules{timeline.from_s(), timeline.to_s(), timeline.to_s(), all_.floor()};
    if (rows_.front()->were_freed) {
      const auto freed_s = release(level);
      if (!freed_s) return std::nullopt;
      rules.held_until_s = *freed_s;
    }
    const auto survival = find_survival(rows_, rules);
    if (!survival || replaces_old_blocks(*survival, level)) return std::nullopt;
    SiteGrowth growth = describe(*survival, rules.held_until_s);
    if (!all_.is_new_memory(parts_, growth.grounds, growth.rise)) return std::nullopt;
    if (rows_.front()->were_freed) {
      growth.grounds.released_s = rules.held_until_s;
      all_.weigh_release(growth, level);
    }
    const bool outlives = survival->until_s - survival->since_s >= kThresholds.least_lifetimes * survival->lifetime_s;
    growth.weigh_length(timeline.length_s(), outlives);
    return growth;
  }

 private:
  // A cache that has just become full has survivors from every period too, but its latest add nothing to its level.
  [[nodiscard]] bool replaces_old_blocks(const Survival& survival, const Curve& level) const {
    const std::size_t first = all_.timeline().cell_at((survival.since_s + 3 * survival.until_s) / 4);
    const std::size_t last = all_.timeline().cell_at(survival.until_s);
    if (survival.lifetime_s > 0 || static_cast<double>(last - first) < kThresholds.least_length) return false;
    const auto cells = std::span(level).first(last + 1).subspan(first);
    return std::ranges::max(cells) - std::ranges::min(cells) < kThresholds.moved * survival.latest;
  }

  // Null if they were only replaced, as in a cache that has become full.
  [[nodiscard]] std::optional<double> release(const Curve& level) const {
    const Timeline& timeline = all_.timeline();
    Grounds span{.since_s = timeline.to_s(), .until_s = timeline.from_s()};
    double amount = 0;
    for (const Survivors* row : rows_) {
      span.since_s = std::min<double>(span.since_s, row->from_s);
      span.until_s = std::max<double>(span.until_s, std::min<double>(row->counted_s, timeline.to_s()));
      amount += static_cast<double>(row->live);
    }
    if (const auto freed_s = release_of(timeline, level, span, amount)) return freed_s;
    // Then only a teardown after the timeline can have freed them.
    const double kept = static_cast<double>(usage_.live().value) - base_of(timeline, level, span);
    const double fallen = level.back() - static_cast<double>(usage_.live().value);
    const bool is_torn_down = kept < kThresholds.still_held * amount && fallen > (1 - kThresholds.still_held) * amount;
    return is_torn_down ? std::optional(timeline.to_s()) : std::nullopt;
  }

  [[nodiscard]] SiteGrowth describe(const Survival& survival, double held_until_s) const {
    const bool were_freed = rows_.front()->were_freed;
    const double until_s = std::min(survival.until_s + survival.lifetime_s, held_until_s);
    const double amount = survival.amount + survival.per_s * (until_s - survival.until_s);
    SiteGrowth growth{.is_leak = true,
                      .is_sure = survival.amount > kThresholds.sure_errors * survival.error,
                      .rise = amount,
                      .per_s = survival.per_s,
                      .held = amount,
                      .held_error = survival.error,
                      .blocks = survival.blocks * amount / survival.amount};
    // The site's own figure is exact, unless much of it is a batch that is yet to be freed.
    const Estimate held = were_freed ? usage_.at_peak() : usage_.live();
    const auto exact = static_cast<double>(held.value);
    if (exact >= kThresholds.still_held * survival.amount && (survival.lifetime_s == 0 || exact < 2 * amount)) {
      growth.blocks = were_freed ? growth.blocks * exact / amount : static_cast<double>(usage_.live_blocks().value);
      growth.held = exact;
      growth.held_error = static_cast<double>(held.error);
    }
    const FrameId heaviest =
        std::ranges::max_element(amounts_, {}, [](const auto& each) { return each.second; })->first;
    const double allocated = std::max(static_cast<double>(usage_.allocated().value), all_.allocated_like(heaviest));
    growth.grounds = {.basis = Basis::ages,
                      .since_s = survival.since_s,
                      .until_s = until_s,
                      .lifetime_s = survival.lifetime_s,
                      .frees_others = allocated > 2 * growth.held};
    double whole = 0;
    for (const auto& [stack, each] : amounts_) whole += each;
    std::vector<std::pair<FrameId, double>> shares;
    shares.reserve(amounts_.size());
    for (const auto& [stack, each] : amounts_) shares.emplace_back(stack, amount * each / whole);
    all_.name_stacks(growth, shares);
    return growth;
  }

  const SiteParts& all_;
  const Rows& rows_;
  std::map<FrameId, double> amounts_;
  Parts parts_;
  UsageSum usage_;
};

}  // namespace

std::optional<SiteGrowth> judge_by_ages(const SiteParts& all, std::size_t site) {
  std::optional<SiteGrowth> best;
  for (const bool were_freed : {false, true}) {
    std::map<FrameId, Rows> by_stack;
    Rows together;
    for (const Survivors& row : all.process().tables.survivors) {
      if (row.kind != all.kind() || row.were_freed != were_freed || all.site_of(row.stack) != site) continue;
      by_stack[row.stack].push_back(&row);
      together.push_back(&row);
    }
    if (!together.empty()) keep_graver(best, AgeJudge(all, site, together).judge());
    if (by_stack.size() < 2 || (best && best->is_leak)) continue;
    // Another of its paths may drown the leak.
    for (const auto& [stack, rows] : by_stack) keep_graver(best, AgeJudge(all, site, rows).judge());
  }
  return best;
}

}  // namespace memtrace::analysis
