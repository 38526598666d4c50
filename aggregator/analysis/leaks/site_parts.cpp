#include "aggregator/analysis/leaks/site_parts.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <set>

#include "aggregator/analysis/leaks/fate.h"
#include "aggregator/analysis/leaks/thresholds.h"

namespace memtrace::analysis {
namespace {

constexpr std::array kKernelSubjects{Subject::virtual_size, Subject::anonymous};

bool has_stack(const Parts& parts, FrameId stack) {
  return std::ranges::any_of(
      parts, [&](const Part* part) { return std::ranges::count(part->stacks, stack, &Usage::stack) != 0; });
}

// How far two curves are from mirroring each other, quarter by quarter.
double mismatch(const Curve& giver, const Curve& taker, const Growth& growth) {
  const auto sum_at = [&](std::size_t quarter) {
    const std::size_t cell = growth.first + (growth.last - growth.first) * quarter / 4;
    return giver[cell] + taker[cell];
  };
  double off = 0;
  for (std::size_t quarter = 0; quarter < 4; ++quarter) off += std::abs(sum_at(quarter + 1) - sum_at(quarter));
  return off;
}

bool rises_gradually(Curve curve, const Growth& growth) {
  std::ranges::transform(curve, curve.begin(), std::negate());
  return shrinks_gradually(curve, growth.first, growth.last);
}

// What the others lost little by little meanwhile, and ours took. A giver goes to the curve that mirrors it best, and
// another's rise accounts for one giver only.
double lost_to(const Curve& ours, const Parts& others, const Growth& growth) {
  struct Claim {
    double mismatch;
    const Part* giver;
    const Part* taker;  // null for ours
  };
  std::vector<Claim> claims;
  const std::size_t last_quarter = growth.last - (growth.last - growth.first) / 4;
  for (const Part* giver : others) {
    if (!shrinks_gradually(giver->curve, growth.first, growth.last)) continue;
    claims.push_back({mismatch(giver->curve, ours, growth), giver, nullptr});
    const double lately = giver->curve[last_quarter] - giver->curve[growth.last];
    for (const Part* taker : others) {
      const double off = mismatch(giver->curve, taker->curve, growth);
      if (off < kThresholds.moved * -growth.change_in(giver->curve) &&
          taker->curve[growth.last] - taker->curve[last_quarter] >= kThresholds.moved * lately &&
          rises_gradually(taker->curve, growth))
        claims.push_back({off, giver, taker});
    }
  }
  std::ranges::stable_sort(claims, {}, &Claim::mismatch);
  std::set<const Part*> settled;
  double lost = 0;
  for (const Claim& claim : claims) {
    if (settled.contains(claim.giver) || settled.contains(claim.taker)) continue;
    settled.insert(claim.giver);
    if (claim.taker != nullptr) settled.insert(claim.taker);
    if (claim.taker == nullptr) lost -= growth.change_in(claim.giver->curve);
  }
  return lost;
}

}  // namespace

Curve sum_of(const Parts& parts) {
  Curve sum(kCells);
  for (const Part* part : parts) std::ranges::transform(sum, part->curve, sum.begin(), std::plus());
  return sum;
}

UsageSum usage_of(const Parts& parts) {
  UsageSum usage;
  for (const Part* part : parts) {
    for (const Usage* stack : part->stacks) usage.add(*stack);
  }
  return usage;
}

SiteParts::SiteParts(const Job& job, const Process& process, MemoryKind kind, const Timeline& timeline,
                     const Sites& sites, const LeakCriteria& criteria)
    : job_(job),
      process_(process),
      kind_(kind),
      timeline_(timeline),
      sites_(sites),
      criteria_(criteria),
      floor_(counts_objects(kind) ? LeakCriteria::kLeastObjects
                                  : static_cast<double>(criteria.threshold.value_or(LeakCriteria::kDefaultThreshold))) {
  gather_parts();
}

// A stack without a series of its own is in that of its innermost frame, or in `other`. Such a sum goes to the site
// that holds most of it.
void SiteParts::gather_parts() {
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

// After an attach or a pause, blocks that take the place of unrecorded ones look like growth. The kernel knows better.
bool SiteParts::missed_the_start() const {
  return (process_.facts.baseline > 0 || timeline_.follows_a_pause()) &&
         (kind_ == MemoryKind::heap || kind_ == MemoryKind::mapped);
}

bool SiteParts::is_new_memory(const Parts& parts, const Growth& growth) const {
  Parts others;
  for (const auto& [site, each] : by_site_) {
    for (const Part& other : each) {
      if (std::ranges::count(parts, &other) == 0) others.push_back(&other);
    }
  }
  const Curve ours = sum_of(parts);
  const double rise = std::min(growth.rise, growth.change_in(ours));
  const double lost = lost_to(ours, others, growth);
  // The givers are sampled as ours is.
  const double error = std::numbers::sqrt2 * static_cast<double>(usage_of(parts).at_peak().error);
  if (lost > floor_ / 4 && (lost > kThresholds.moved * rise || rise - lost < floor_ + error)) return false;
  return !missed_the_start() || std::ranges::any_of(kKernelSubjects, [&](Subject subject) {
    const auto history = process_.series.find({subject});
    return history == process_.series.end() ||
           growth.change_in(timeline_.curve_of(history->second)) > growth.rise / kThresholds.kernel_one_in;
  });
}

bool SiteParts::is_new_memory(const Parts& parts, const Grounds& grounds, double rise) const {
  // The last cell may have met a teardown.
  const std::size_t first = timeline_.cell_at(grounds.since_s);
  const std::size_t last = timeline_.cell_at(grounds.until_s - timeline_.cell_s());
  if (static_cast<double>(last) >= static_cast<double>(first) + kThresholds.least_length) {
    // Ages reach back into the start-up, where a curve may have no reading yet, or a giver may still be filling.
    const std::size_t settled = std::min(std::max(first, kThresholds.start_up), (first + last) / 2);
    const double part = static_cast<double>(last - settled) / static_cast<double>(last - first);
    return is_new_memory(parts, Growth{first, last, rise, 0, false}) &&
           is_new_memory(parts, Growth{settled, last, rise * part, 0, false});
  }
  // It is too brief for the curves, so only the totals can tell.
  const auto has_risen = [&](const SeriesKey& key, double least) {
    const auto history = process_.series.find(key);
    return history == process_.series.end() || rise_since(history->second, grounds.since_s) > least;
  };
  return has_risen({Subject::total, kind_}, (1 - kThresholds.moved) * rise) &&
         (!missed_the_start() || std::ranges::any_of(kKernelSubjects, [&](Subject subject) {
           return has_risen({subject}, rise / kThresholds.kernel_one_in);
         }));
}

void SiteParts::name_stacks(SiteGrowth& growth, const std::vector<std::pair<FrameId, double>>& shares) const {
  double suppressed = 0;
  for (const auto& [stack, share] : shares) {
    const bool covered =
        !criteria_.suppressions.empty() && criteria_.suppressions.cover(name_stack(job_, stack).frames);
    if (covered) suppressed += share;
    if (!covered) growth.stacks.emplace_back(stack, share);
  }
  growth.is_suppressed = suppressed > 0 && (growth.stacks.empty() || growth.rise - suppressed < floor_);
}

void SiteParts::weigh_release(SiteGrowth& growth, const Curve& level) const {
  growth.grounds.steps = steps_of(timeline_, level, growth.grounds, growth.rise);
  const auto saw_work = [&](const Survivors& row) {
    return row.kind == kind_ && !counts_objects(kind_) && static_cast<double>(row.allocated_since) > growth.rise &&
           std::ranges::count(growth.stacks, row.stack, &std::pair<FrameId, double>::first) != 0;
  };
  const bool went_on_working =
      std::ranges::any_of(process_.tables.survivors, saw_work) ||
      has_risen_since_release(timeline_, process_.series.at({Subject::total, kind_}), growth.grounds, floor_);
  if (!was_a_history(timeline_, level, growth.grounds, went_on_working, floor_)) return;
  growth.is_leak = false;
  growth.doubt = Doubt::released;
}

double SiteParts::allocated_like(FrameId stack) const {
  const std::vector<NamedFrame> frames = name_stack(job_, stack).frames;
  double allocated = 0;
  for (const Usage& usage : process_.usage) {
    if (usage.kind == kind_ && site_of(usage.stack) == site_of(stack) &&
        std::ranges::equal(name_stack(job_, usage.stack).frames, frames, std::mem_fn(&NamedFrame::is_same_line)))
      allocated += static_cast<double>(usage.allocated);
  }
  return allocated;
}

double SiteParts::surviving_in(const Parts& parts) const {
  double surviving = 0;
  for (const Survivors& row : process_.tables.survivors) {
    if (row.kind == kind_ && has_stack(parts, row.stack)) surviving += static_cast<double>(row.live);
  }
  return surviving;
}

double SiteParts::lifetime_of(const Parts& parts) const {
  double longest_s = 0;
  for (const Lifetime& row : process_.tables.lifetimes) {
    if (row.kind == kind_ && has_stack(parts, row.stack)) longest_s = std::max<double>(longest_s, row.lifetime_s);
  }
  return longest_s;
}

}  // namespace memtrace::analysis
