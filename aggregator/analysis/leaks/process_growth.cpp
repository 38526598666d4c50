#include "aggregator/analysis/leaks/process_growth.h"

#include <algorithm>
#include <cmath>

#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

void add_to(Curve& sum, const Curve& more, double factor = 1) {
  sum.resize(kCells);
  for (std::size_t cell = 0; cell < more.size(); ++cell) sum[cell] += factor * more[cell];
}

double change(const Curve& curve, const Growth& growth) { return curve[growth.last] - curve[growth.first]; }

Bytes largest_of(const Usage& usage) { return std::max(usage.live, usage.at_peak); }

// One series, with the stacks that it stands for.
struct Part {
  Curve curve;
  std::vector<const Usage*> stacks;
};

// The series of one kind of memory in one process.
class KindJudge {
 public:
  KindJudge(const Job& job, const Process& process, MemoryKind kind, const Timeline& timeline, const Sites& sites,
            const LeakCriteria& criteria)
      : job_(job), process_(process), kind_(kind), timeline_(timeline), sites_(sites), criteria_(criteria) {
    floor_ = counts_objects(kind) ? LeakCriteria::kLeastObjects
                                  : static_cast<double>(criteria.threshold.value_or(LeakCriteria::kDefaultThreshold));
    gather_parts();
  }

  void add_growth(std::vector<SiteGrowth>& found) const {
    std::vector<const Part*> rest;
    for (const auto& [site, parts] : by_site_) {
      std::optional<SiteGrowth> growth = judge_site(parts);
      if (growth) found.emplace_back(std::move(*growth)).site = site;
      if (growth && growth->is_leak) continue;
      for (const Part& part : parts) {
        if (rises_often(part.curve)) rest.push_back(&part);
      }
    }
    // A leak may be spread over sites, none of which grows enough. It goes by the name of the largest.
    auto spread = rest.size() > 1 ? judge(rest, true) : std::nullopt;
    if (!spread || spread->stacks.empty()) return;
    spread->is_sure = false;
    spread->site = sites_.id_of(std::ranges::max(spread->stacks, {}, &std::pair<FrameId, double>::second).first, kind_);
    std::erase_if(spread->stacks, [&](const auto& stack) { return sites_.id_of(stack.first, kind_) != spread->site; });
    std::erase_if(found, [&](const SiteGrowth& other) { return other.site == spread->site && !other.is_leak; });
    found.push_back(std::move(*spread));
  }

 private:
  static bool rises_often(const Curve& curve) {
    int rises = 0;
    for (std::size_t cell = kThresholds.start_up; cell + 1 < kCells; ++cell)
      rises += curve[cell + 1] > curve[cell] ? 1 : 0;
    return rises >= 2;
  }

  // A stack without a series of its own is in that of its innermost frame, or in `other`. Such a sum goes to the site
  // that holds most of it.
  void gather_parts() {
    std::map<SeriesKey, std::vector<const Usage*>> members;
    std::map<LocationId, SeriesKey> callers;
    for (const auto& [key, history] : process_.series) {
      if (key.kind == kind_ && key.subject == Subject::caller) callers[job_.tree.frames()[key.stack].location] = key;
    }
    for (const Usage& usage : process_.usage) {
      if (usage.kind != kind_ || usage.allocations <= 0) continue;
      SeriesKey key{Subject::stack, kind_, usage.stack};
      if (!process_.series.contains(key)) {
        if (largest_of(usage) == 0) continue;
        const auto caller = callers.find(job_.tree.frames()[usage.stack].location);
        key = caller != callers.end() ? caller->second : SeriesKey{Subject::other, kind_};
      }
      members[key].push_back(&usage);
    }
    const auto rest = process_.series.find({Subject::other, kind_});
    Curve other = rest == process_.series.end() ? Curve(kCells) : timeline_.curve_of(rest->second);
    for (auto& [key, stacks] : members) {
      const auto history = process_.series.find(key);
      if (history == process_.series.end() || history->second.samples.size() < 2) continue;
      std::map<std::size_t, Bytes> shares;
      for (const Usage* usage : stacks) shares[*sites_.id_of(usage->stack, kind_)] += largest_of(*usage) + 1;
      const std::size_t site = largest_shares(shares, 1).front().site;
      std::erase_if(stacks, [&](const Usage* usage) { return sites_.id_of(usage->stack, kind_) != site; });
      Curve curve = key.subject == Subject::other ? other : timeline_.curve_of(history->second);
      // A stack that loses its series leaves its past in `other`, which comes last here, and goes on in its caller's.
      if (key.subject == Subject::caller) backdate_handovers(other, curve, floor_ / 4);
      by_site_[site].push_back({std::move(curve), std::move(stacks)});
    }
  }

  // The site as a whole or, as another of its paths may drown the leak, the paths that grow by themselves.
  [[nodiscard]] std::optional<SiteGrowth> judge_site(const std::vector<Part>& parts) const {
    std::vector<const Part*> all;
    all.reserve(parts.size());
    for (const Part& part : parts) all.push_back(&part);
    if (auto whole = judge(all)) return whole;
    std::vector<Part> alone = parts;
    std::vector<const Part*> growing;
    for (Part& part : alone) {
      // A stack may have been given its series late, and then only seems to jump from nothing.
      const auto first = std::ranges::find_if(part.curve, [](double level) { return level > 0; });
      const bool grows = all.size() > 1 && judge({&part});
      if (!grows && first != part.curve.end()) std::fill(part.curve.begin(), first, *first);
      if (grows || judge({&part}, true)) growing.push_back(&part);
    }
    if (auto some = growing.empty() ? std::nullopt : judge(growing)) return some;
    return near_miss(all);
  }

  // Enough to join a leak that other ranks show more clearly.
  [[nodiscard]] std::optional<SiteGrowth> near_miss(const std::vector<const Part*>& parts) const {
    const Curve sum = sum_of(parts);
    const auto last = static_cast<std::size_t>(sum.rend() - std::max_element(sum.rbegin(), sum.rend())) - 1;
    Growth growth{kThresholds.start_up, last, 0, 0, false};
    growth.rise = change(sum, growth);
    if (last < kCells * 3 / 4 || growth.rise < floor_ / 2 || sum[last] - sum[kCells / 2] < growth.rise / 4)
      return std::nullopt;
    growth.per_s = growth.rise / (timeline_.cell_s() * static_cast<double>(last - growth.first));
    SiteGrowth result = describe(parts, growth);
    result.is_leak = false;
    return result;
  }

  static Curve sum_of(const std::vector<const Part*>& parts) {
    Curve sum;
    for (const Part* part : parts) add_to(sum, part->curve);
    return sum;
  }

  [[nodiscard]] std::optional<SiteGrowth> judge(const std::vector<const Part*>& parts, bool only_steady = false) const {
    const Curve sum = sum_of(parts);
    UsageSum usage;
    for (const Part* part : parts) {
      for (const Usage* stack : part->stacks) usage.add(*stack);
    }
    const GrowthRules rules{
        .cell_s = timeline_.cell_s(),
        .floor = floor_,
        .error = static_cast<double>(std::max(usage.live().error, usage.at_peak().error)),
        .never_freed = static_cast<double>(usage.allocated().value) < kThresholds.never_freed * std::ranges::max(sum),
        .only_steady = only_steady};
    const auto growth = find_growth(sum, rules);
    if (!growth || has_moved_here(parts, *growth) || replaces_older_memory(*growth)) return std::nullopt;
    return describe(parts, *growth);
  }

  [[nodiscard]] bool has_moved_here(const std::vector<const Part*>& parts, const Growth& growth) const {
    double left_elsewhere = 0;
    for (const auto& [site, others] : by_site_) {
      for (const Part& other : others) {
        const bool is_elsewhere = std::ranges::count(parts, &other) == 0;
        if (is_elsewhere && shrinks_gradually(other.curve, growth.first, growth.last))
          left_elsewhere -= change(other.curve, growth);
      }
    }
    return left_elsewhere > kThresholds.moved * growth.rise;
  }

  // After an attach or a pause, blocks that take the place of unrecorded ones look like growth. The kernel knows
  // better.
  [[nodiscard]] bool replaces_older_memory(const Growth& growth) const {
    const bool missed_the_start = process_.facts.baseline > 0 || timeline_.follows_a_pause();
    if (!missed_the_start || (kind_ != MemoryKind::heap && kind_ != MemoryKind::mapped)) return false;
    return std::ranges::none_of(std::array{Subject::virtual_size, Subject::anonymous}, [&](Subject subject) {
      const auto history = process_.series.find({subject});
      return history == process_.series.end() ||
             change(timeline_.curve_of(history->second), growth) > growth.rise / kThresholds.kernel_one_in;
    });
  }

  [[nodiscard]] SiteGrowth describe(const std::vector<const Part*>& parts, const Growth& growth) const {
    SiteGrowth result{.site = {},
                      .is_leak = true,
                      .is_sure = growth.is_sure,
                      .rise = growth.rise,
                      .per_s = growth.per_s,
                      .stacks = {}};
    UsageSum usage;
    double level = 0;
    double suppressed = 0;
    for (const Part* part : parts) {
      const double rise = change(part->curve, growth);
      if (rise <= growth.rise / 20 / static_cast<double>(parts.size())) continue;
      level += part->curve[growth.last];
      double whole = 0;
      for (const Usage* stack : part->stacks) whole += static_cast<double>(largest_of(*stack) + 1);
      for (const Usage* stack : part->stacks) {
        const double share = rise * static_cast<double>(largest_of(*stack) + 1) / whole;
        usage.add(*stack);
        const bool covered =
            !criteria_.suppressions.empty() && criteria_.suppressions.cover(name_stack(job_, stack->stack).frames);
        if (covered) suppressed += share;
        if (!covered) result.stacks.emplace_back(stack->stack, share);
      }
    }
    // What it still holds is known better than what it held before a teardown.
    const Estimate live = usage.live();
    const bool still_held = static_cast<double>(live.value) >= 0.9 * level;
    const Estimate held = still_held ? live : usage.at_peak();
    result.held = std::max(static_cast<double>(held.value), still_held ? 0 : level);
    result.held_error = static_cast<double>(held.error);
    const double mean_size =
        static_cast<double>(usage.allocated().value) / std::max(1.0, static_cast<double>(usage.allocations().value));
    result.blocks =
        still_held ? static_cast<double>(usage.live_blocks().value) : result.held / std::max(1.0, mean_size);
    result.is_suppressed = suppressed > 0 && (result.stacks.empty() || growth.rise - suppressed < floor_);
    return result;
  }

  const Job& job_;
  const Process& process_;
  MemoryKind kind_;
  const Timeline& timeline_;
  const Sites& sites_;
  const LeakCriteria& criteria_;
  double floor_;
  std::map<std::size_t, std::vector<Part>> by_site_;
};

// Loading a large package from a slow file system can fill most of a short run, but it comes to an end.
bool comes_from_imports(const SiteGrowth& growth, const Sites& sites) {
  const Site& site = sites[*growth.site];
  if (!site.at.is_python) return false;
  double balance = 0;
  for (const auto& [stack, rise] : growth.stacks) balance += sites.is_import(stack, site.kind) ? rise : -rise;
  return balance > 0;
}

}  // namespace

std::vector<SiteGrowth> growth_in(const Job& job, const Process& process, const Timeline& timeline, const Sites& sites,
                                  const LeakCriteria& criteria) {
  std::vector<SiteGrowth> found;
  for (std::size_t index = 0; index < kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    if (process.series.contains({Subject::total, kind}))
      KindJudge(job, process, kind, timeline, sites, criteria).add_growth(found);
  }
  std::erase_if(found, [&](const SiteGrowth& growth) { return growth.is_leak && comes_from_imports(growth, sites); });
  return found;
}

}  // namespace memtrace::analysis
