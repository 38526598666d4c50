#include "aggregator/analysis/peak/oom_terms.h"

#include <algorithm>
#include <cmath>

namespace memtrace::analysis {
namespace {

// A framework gives up within this time of its driver's last refusal.
constexpr double kSameRefusalS = 1.5;

// The runtime makes a mark as a cache refuses, since the exception then frees the blocks that were to blame.
std::optional<std::map<UsageKey, Bytes>> held_at_refusal(const Process& process, double refused_s) {
  const std::vector<Mark>& marks = process.tables.marks;
  const auto mark = std::ranges::find_if(marks, [=](const Mark& each) { return each.time_s >= refused_s; });
  if (mark == marks.end() || mark->time_s > refused_s + kSameRefusalS) return std::nullopt;
  std::map<UsageKey, Bytes> held;
  for (const MarkedLevel& level : process.tables.marked_levels) {
    if (level.mark <= mark - marks.begin()) held[key_of(level)] = level.live;
  }
  return held;
}

std::map<UsageKey, Bytes> held_in_pools(const Process& process, const Oom& oom) {
  const bool was_refused = oom.fatal && oom.fatal->process == &process;
  if (const auto refusal = was_refused ? fatal_cache_refusal(oom) : std::nullopt) {
    if (auto held = held_at_refusal(process, refusal->cache->refused_s.value_or(0))) return std::move(*held);
  }
  const bool has_let_go =
      was_refused && sum_usage(process, MemoryKind::pool).live().value < peak_of(process, MemoryKind::pool).value / 2;
  std::map<UsageKey, Bytes> held;
  for (const Usage& usage : process.usage) {
    if (usage.kind == MemoryKind::pool) held[key_of(usage)] = has_let_go ? usage.at_peak : usage.live;
  }
  return held;
}

void put_in_place(std::vector<Share>& shares, const std::map<std::size_t, Bytes>& blocks, const Sites& sites) {
  if (blocks.empty()) return;
  const std::size_t most = std::max<std::size_t>(shares.size(), 10);
  std::map<std::size_t, Bytes> all = blocks;
  for (const Share& share : shares) {
    const auto lies_over = [&](const auto& block) { return sites[share.site].lies_under(sites[block.first]); };
    if (std::ranges::none_of(blocks, lies_over)) all[share.site] = share.bytes;
  }
  shares = largest_shares(all, most);
}

}  // namespace

void name_framework_blocks(const Job& job, const Sites& sites, Oom& oom) {
  if (std::ranges::all_of(sites.all(), [](const Site& site) { return site.named.empty(); })) return;
  const bool on_device = oom.fatal && is_on_device(oom.fatal->failure->kind);
  const auto refusal = fatal_cache_refusal(oom);
  const auto counts = [&](const Site& site, const Process& process) {
    if (site.named.empty() || site.named.is_on_device() != on_device) return false;
    return !refusal || &process != oom.process || site.named.space == refusal->cache->space;
  };
  std::map<std::size_t, Bytes> held;
  std::map<std::size_t, Bytes> grown;
  for (const int number : oom.ranks_counted) {
    if (!job.ranks.contains(number)) continue;
    for (const auto& [id, process] : job.ranks.at(number).processes) {
      if (process.facts.end_s < oom.process->facts.end_s - kSameRefusalS) continue;
      for (const auto& [key, bytes] : held_in_pools(process, oom)) {
        const auto site = sites.id_of(key.stack, key.kind);
        if (site && bytes > 0 && counts(sites[*site], process)) held[*site] += bytes;
      }
      for (const RecentGrowth& growth : process.tables.recent_growth) {
        const auto site = sites.id_of(growth.stack, growth.kind);
        if (site && !on_device && counts(sites[*site], process)) grown[*site] += growth.grown;
      }
    }
  }
  put_in_place(oom.sites, held, sites);
  put_in_place(oom.recent_growth, grown, sites);
}

std::optional<RegionPath> region_of_death(const Job& job, const Oom& oom) {
  if (!oom.ran_out() || oom.process == nullptr) return std::nullopt;
  return oom.fatal ? region_of(job, oom.fatal->failure->stack) : region_open_at_end(*oom.process);
}

CacheRefusal refusal_of(const FrameworkCache& cache, Bytes free) {
  CacheRefusal refusal{&cache, false};
  // With enough free on the device, it was the framework's own limit that refused.
  refusal.is_fragmentation = refusal.unused() + (free < cache.refused_size ? free : 0) >= cache.refused_size;
  return refusal;
}

std::optional<CacheRefusal> fatal_cache_refusal(const Oom& oom) {
  if (!oom.fatal || !is_on_device(oom.fatal->failure->kind) || oom.fatal->is_absurd) return std::nullopt;
  const Failure& failure = *oom.fatal->failure;
  for (const FrameworkCache& cache : oom.fatal->process->tables.framework_caches) {
    if (cache.refused_s && std::abs(*cache.refused_s - failure.time_s) < kSameRefusalS)
      return refusal_of(cache, failure.device_free.value_or(0));
  }
  return std::nullopt;
}

}  // namespace memtrace::analysis
