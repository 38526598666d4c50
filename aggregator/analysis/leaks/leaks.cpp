#include "aggregator/analysis/leaks/leaks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "aggregator/analysis/leaks/controls.h"
#include "aggregator/analysis/leaks/in_users_terms.h"
#include "aggregator/analysis/leaks/last_rise.h"
#include "aggregator/analysis/leaks/leak_forecast.h"
#include "aggregator/analysis/leaks/resident_growth.h"
#include "aggregator/model/outlines.h"
#include "runtime/layout/drivers.h"

namespace memtrace::analysis {
namespace {

// Ranks that leak this much slower than the fastest at a site are a finding of their own.
constexpr double kSlower = 10;

void add_process(SiteGrowth& sum, SiteGrowth more) {
  if (!sum.is_leak && more.gravity() > sum.gravity()) {
    sum = std::move(more);
    return;
  }
  if (!more.is_leak) return;
  // Processes that follow one another never hold their memory together.
  if (more.from_s >= sum.to_s) {
    if (more.rise > sum.rise) sum = std::move(more);
    return;
  }
  sum.to_s = std::max(sum.to_s, more.to_s);
  sum.is_sure |= more.is_sure;
  sum.rise += more.rise;
  sum.per_s += more.per_s;
  sum.held += more.held;
  sum.held_error += more.held_error;
  sum.blocks += more.blocks;
  sum.stacks.insert(sum.stacks.end(), more.stacks.begin(), more.stacks.end());
}

// The path that explains most of the growth or, with several, the inner frames that they share.
NamedStack growing_path(const Job& job, const GrowthByRank& ranks, const Site& site) {
  std::map<FrameId, double> rises;
  double total = 0;
  for (const auto& [number, growth] : ranks) {
    for (const auto& [stack, rise] : growth.stacks) {
      rises[stack] += rise;
      total += rise;
    }
  }
  std::vector<std::pair<FrameId, double>> stacks(rises.begin(), rises.end());
  std::ranges::stable_sort(stacks, std::greater(), &std::pair<FrameId, double>::second);
  NamedStack path = name_stack(job, stacks.empty() ? site.heaviest_stack : stacks.front().first);
  const auto is_site = [&](const NamedFrame& frame) { return site.is_at(frame); };
  const auto from_site = [&](auto& frames) { return std::ranges::find_if(frames, is_site); };
  if (from_site(path.frames) == path.frames.end()) return path;

  auto end = site.cache == LibraryCache::unexpected_messages ? from_site(path.frames) + 1 : path.frames.end();
  double explained = 0;
  for (auto stack = stacks.begin(); stack != stacks.end() && explained < 0.8 * total; explained += stack++->second) {
    std::vector<NamedFrame> other = name_stack(job, stack->first).frames;
    end = std::max(from_site(path.frames) + 1, std::mismatch(from_site(path.frames), end, from_site(other), other.end(),
                                                             std::mem_fn(&NamedFrame::is_same_line))
                                                   .first);
  }
  path.cut = path.cut && end == path.frames.end();
  path.frames.erase(end, path.frames.end());
  return path;
}

bool is_memory_of(const Site& memory, const Site& objects) {
  return memory.is_in_bytes() && !objects.is_in_bytes() && memory.component == kMpiComponent &&
         memory.at.is_same_line(objects.at);
}

class Joiner {
 public:
  Joiner(const Job& job, const Sites& sites, std::vector<int> judged)
      : job_(job), sites_(sites), judged_(std::move(judged)) {}

  void add_site(std::optional<std::size_t> site, GrowthByRank ranks, Leaks& leaks) const {
    const std::size_t before = leaks.found.size();
    while (true) {
      double fastest = 0;
      for (const auto& [number, growth] : ranks) fastest = std::max(fastest, growth.is_leak ? growth.per_s : 0);
      if (fastest <= 0) break;
      GrowthByRank alike;
      for (auto rank = ranks.begin(); rank != ranks.end();) {
        const bool is_alike = rank->second.per_s * (rank->second.is_leak ? kSlower : 2) >= fastest;
        if (is_alike) alike.insert(ranks.extract(rank++));
        if (!is_alike) ++rank;
      }
      if (!is_chance(alike)) leaks.found.push_back(describe(site, alike));
    }
    for (const Doubt doubt : {Doubt::too_young, Doubt::released}) {
      GrowthByRank alike = ranks;
      std::erase_if(alike, [&](const auto& rank) { return rank.second.doubt != doubt; });
      if (alike.empty() || leaks.found.size() > before) continue;
      (doubt == Doubt::too_young ? leaks.too_young : leaks.released).push_back(describe(site, alike));
    }
  }

 private:
  [[nodiscard]] Leak describe(std::optional<std::size_t> site, const GrowthByRank& ranks) const {
    Leak leak;
    leak.site = site;
    std::set<std::string> hosts;
    std::vector<double> counts_per_s;
    double live = 0;
    double variance = 0;
    double blocks = 0;
    for (const auto& [number, growth] : ranks) {
      const double scale =
          site && !sites_[*site].is_in_bytes() ? bytes_per_object(number, sites_[*site], growth.held) : 1;
      leak.ranks.push_back(number);
      leak.rates.push_back(growth.per_s * scale);
      counts_per_s.push_back(growth.per_s * growth.blocks / std::max(growth.held, 1.0));
      hosts.insert(job_.ranks.at(number).host);
      leak.is_sure |= growth.is_sure;
      live += growth.held * scale;
      variance += std::pow(growth.held_error * scale, 2);
      blocks += growth.blocks;
    }
    leak.grounds =
        std::ranges::max_element(ranks, {}, [](const auto& rank) { return rank.second.gravity(); })->second.grounds;
    leak.hosts.assign(hosts.begin(), hosts.end());
    leak.pattern = pattern_of(job_, leak.ranks, judged_);
    leak.bytes_per_s = median(leak.rates);
    leak.count_per_s = median(counts_per_s);
    leak.live = {std::llround(live), std::llround(std::sqrt(variance))};
    leak.count = std::llround(blocks);
    leak.note = site ? cache_note(sites_[*site].cache) : "";
    if (site) leak.stack = growing_path(job_, ranks, sites_[*site]);
    leak.region = region_of_growth(job_, ranks);
    return leak;
  }

  // What MPI has allocated under the same line of the user's.
  [[nodiscard]] double bytes_per_object(int rank, const Site& objects, double count) const {
    Bytes bytes = 0;
    for (const Usage& usage : job_.ranks.at(rank).main().usage) {
      const auto id = usage.kind == objects.kind || usage.at_peak + usage.live == 0
                          ? std::nullopt
                          : sites_.id_of(usage.stack, usage.kind);
      if (id && is_memory_of(sites_[*id], objects)) bytes += std::max(usage.at_peak, usage.live);
    }
    return static_cast<double>(bytes) / std::max(count, 1.0);
  }

  const Job& job_;
  const Sites& sites_;
  std::vector<int> judged_;
};

// The memory of leaked objects is part of their leak. So is what a driver keeps on the host for a leaked buffer.
void drop_repeats(std::vector<Leak>& leaks, const Sites& sites, const LeakCriteria& criteria) {
  std::vector<std::size_t> object_sites;
  std::map<int, double> device_rates;
  for (const Leak& leak : leaks) {
    for (std::size_t i = 0; leak.site && is_on_device(sites[*leak.site].kind) && i < leak.ranks.size(); ++i)
      device_rates[leak.ranks[i]] += leak.rates[i];
    if (leak.site && !sites[*leak.site].is_in_bytes()) object_sites.push_back(*leak.site);
  }
  std::erase_if(leaks, [&](const Leak& leak) {
    if (!leak.site) return false;
    const Site& site = sites[*leak.site];
    if (!site.is_in_bytes()) return leak.live.value / std::ssize(leak.ranks) < criteria.threshold.value_or(0);
    const auto is_behind_a_buffer = [&](int rank) { return device_rates[rank] > leak.bytes_per_s / 1.25; };
    if (site.kind == MemoryKind::heap && layout::is_driver_component(site.component) &&
        std::ranges::all_of(leak.ranks, is_behind_a_buffer))
      return true;
    return std::ranges::any_of(object_sites, [&](std::size_t objects) { return is_memory_of(site, sites[objects]); });
  });
}

// An outline grows at the same stacks as its model, and by about as much.
void extend_to_outlines(std::vector<Leak>& leaks, const Job& job, std::vector<int> judged) {
  const Lookalikes lookalikes = leaks.empty() ? Lookalikes() : lookalikes_in(job);
  if (lookalikes.empty()) return;
  add_lookalikes(judged, lookalikes);
  for (Leak& leak : leaks) {
    const std::vector<int> whole = leak.ranks;
    const std::vector<double> rates = std::exchange(leak.rates, {});
    add_lookalikes(leak.ranks, lookalikes);
    std::set<std::string_view> hosts;
    for (const int number : leak.ranks) {
      const Rank& rank = job.ranks.at(number);
      leak.rates.push_back(
          rates[std::ranges::lower_bound(whole, rank.is_outline() ? rank.model->number : number) - whole.begin()]);
      hosts.insert(rank.host);
    }
    const double factor = static_cast<double>(leak.ranks.size()) / static_cast<double>(whole.size());
    const Usage sum = for_ranks({.live_blocks = static_cast<double>(leak.count),
                                 .live = leak.live.value,
                                 .live_variance = std::pow(static_cast<double>(leak.live.error) / 1.96, 2)},
                                factor);
    leak.live = {sum.live, std::llround(1.96 * std::sqrt(sum.live_variance))};
    leak.count = std::llround(sum.live_blocks);
    leak.hosts.assign(hosts.begin(), hosts.end());
    leak.pattern = pattern_of(job, leak.ranks, judged);
    leak.bytes_per_s = median(leak.rates);
  }
}

void add_last_rises(GrowthBySite& by_site, const Job& job, const Sites& sites, const LeakCriteria& criteria) {
  for (const auto& [number, rank] : job.ranks) {
    auto rise = rank.is_outline() ? std::nullopt : last_rise_of(rank, sites, criteria);
    const auto is_shown = [rank_number = number](const auto& site) {
      const auto growth = site.second.find(rank_number);
      return growth != site.second.end() && (growth->second.is_leak || growth->second.doubt == Doubt::too_young);
    };
    if (rise && std::ranges::none_of(by_site, is_shown)) by_site[rise->site][number] = *rise;
  }
}

}  // namespace

Leaks find_leaks(const Job& job, const Overview& overview, const Sites& sites, const LeakCriteria& criteria) {
  // After one rank has failed the others stand still, which is no sign of levelling off.
  const auto failed = first_failure(job);
  const double until_s = failed ? job.ranks.at(*failed).facts.end_s : Moment(INFINITY);
  Leaks leaks;
  GrowthBySite by_site;
  std::set<std::optional<std::size_t>> suppressed;
  std::vector<int> judged;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      const Timeline timeline(rank, process, until_s);
      if (process.series.empty()) continue;
      std::vector<SiteGrowth> grown;
      if (timeline.length_s() >= LeakCriteria::kShortestS) grown = growth_in(job, process, timeline, sites, criteria);
      // What an exec frees has leaked all the same, but a wrapper that only waits must not pass for the program.
      if (process.facts.end.kind == EndKind::exec && std::ranges::none_of(grown, &SiteGrowth::is_leak)) continue;
      leaks.longest_s = std::max(leaks.longest_s, timeline.length_s());
      if (timeline.length_s() < LeakCriteria::kShortestS) continue;
      if (judged.empty() || judged.back() != number) judged.push_back(number);
      const auto [from_s, to_s] = leaks.window_s.value_or(std::pair(timeline.from_s(), timeline.to_s()));
      leaks.window_s = {std::min(from_s, timeline.from_s()), std::max(to_s, timeline.to_s())};
      for (SiteGrowth& growth : grown) {
        growth.from_s = timeline.from_s();
        growth.to_s = timeline.to_s();
        // A child that has ended will grow no more.
        if (growth.doubt != Doubt::none && &process != &rank.main() && process.facts.end.kind == EndKind::exit)
          continue;
        if (growth.is_suppressed && growth.is_leak) suppressed.insert(growth.site);
        if (!growth.is_suppressed) add_process(by_site[growth.site][number], growth);
      }
    }
  }
  leaks.suppressed = static_cast<int>(suppressed.size());
  leaks.unmatched_suppressions = criteria.suppressions.unmatched_in(job);
  leaks.gaps =
      gaps_for(overview.gaps, Question::growth, {criteria.threshold.value_or(LeakCriteria::kDefaultThreshold)});
  if (judged.empty()) return leaks;
  weigh_against_other_ranks(by_site, job, sites, judged);
  add_last_rises(by_site, job, sites, criteria);
  const Joiner joiner(job, sites, judged);
  for (auto& [site, ranks] : by_site) joiner.add_site(site, std::move(ranks), leaks);
  drop_repeats(leaks.found, sites, criteria);
  add_resident_growth(job, sites, criteria, judged, until_s, leaks);
  for (std::vector<Leak>* list : {&leaks.found, &leaks.too_young, &leaks.released})
    extend_to_outlines(*list, job, judged);
  forecast_and_sort(leaks.found, job, overview, sites);
  for (Leak& leak : leaks.found) leak.holders = find_holders(job, sites, leak);
  drop_repeats(leaks.too_young, sites, criteria);
  if (!leaks.found.empty())
    std::erase_if(leaks.too_young, [](const Leak& rise) { return rise.grounds.basis == Basis::last_rise; });
  forecast_and_sort(leaks.too_young, job, overview, sites);
  for (std::vector<Leak>* list : {&leaks.found, &leaks.too_young, &leaks.released}) join_framework_leaks(*list, sites);
  std::ranges::stable_sort(leaks.released, std::greater(), [](const Leak& leak) { return leak.live.value; });
  leaks.verdict = !leaks.found.empty()      ? Leaks::Verdict::leak
                  : !leaks.gaps.empty()     ? Leaks::Verdict::incomplete
                  : leaks.too_young.empty() ? Leaks::Verdict::none
                                            : Leaks::Verdict::too_short;
  return leaks;
}

}  // namespace memtrace::analysis
