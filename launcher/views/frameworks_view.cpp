#include "launcher/views/frameworks_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "aggregator/analysis/peak/oom_terms.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using json::Json;

constexpr std::size_t kCacheRows = 8;

struct RankCache {
  int rank;
  const Process* process;
  const FrameworkCache* cache;
};

// The largest first.
std::vector<RankCache> caches_of(const Job& job) {
  std::vector<RankCache> caches;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const FrameworkCache& cache : process.tables.framework_caches) caches.push_back({number, &process, &cache});
    }
  }
  std::ranges::stable_sort(caches, std::greater(), [](const RankCache& each) { return each.cache->peak_reserved; });
  return caches;
}

Json of_refusal(const analysis::CacheRefusal& refusal) {
  const FrameworkCache& cache = *refusal.cache;
  return {{"time_s", json::or_null(cache.refused_s)},
          {"requested", cache.refused_size},
          {"allocated", cache.refused_allocated},
          {"reserved", cache.refused_reserved},
          {"fragmentation", refusal.is_fragmentation}};
}

std::string refusal_sentence(const analysis::CacheRefusal& refusal) {
  const FrameworkCache& cache = *refusal.cache;
  const std::string state =
      fmt::format("{}'s cache on {} had reserved {}, of which {} was allocated", text::printable(cache.framework),
                  text::printable(cache.space), text::format_size(cache.refused_reserved),
                  text::format_size(cache.refused_allocated));
  if (!refusal.is_fragmentation)
    return fmt::format("{}, so it had no room for {} more.", state, text::format_size(cache.refused_size));
  return fmt::format("This is fragmentation: {}. The other {} lay in pieces, none of which could take {}.", state,
                     text::format_size(refusal.unused()), text::format_size(cache.refused_size));
}

}  // namespace

std::string framework_phrase(const analysis::FrameworkName& named) {
  std::string text = named.label.empty() ? "" : fmt::format("\"{}\" ", text::printable(named.label, 48));
  if (!named.space.empty())
    text += fmt::format("{} {} ", named.label.empty() ? "on" : "in", text::printable(named.space));
  return fmt::format("{}[{}]", text, text::printable(named.framework));
}

std::string caches_text(const Report& report) {
  const std::vector<RankCache> caches = caches_of(report.job);
  if (caches.empty()) return "";
  const std::size_t shown = report.all ? caches.size() : std::min(caches.size(), kCacheRows);
  TextTable table("rlrrrrl");
  table.add({"rank", "cache", "most allocated", "most reserved", "allocated at end", "reserved at end"});
  for (const auto& [rank, process, cache] : std::span(caches).first(shown)) {
    const std::string refusals =
        cache->refusals == 0
            ? ""
            : text::counted(cache->refusals, "refusal") +
                  (analysis::refusal_of(*cache).is_fragmentation ? ", the last from fragmentation" : "");
    table.add({std::to_string(rank), text::printable(cache->framework + " " + cache->space),
               text::format_size(cache->peak_allocated), text::format_size(cache->peak_reserved),
               text::format_size(cache->allocated), text::format_size(cache->reserved), refusals});
  }
  return "\nCaches (allocated to tensors, out of what is reserved from the driver)\n" + table.render(2) +
         (shown < caches.size() ? fmt::format("  --all shows {} smaller.\n", caches.size() - shown) : "");
}

Json caches_json(const Report& report) {
  Json list = Json::array();
  for (const auto& [rank, process, cache] : caches_of(report.job)) {
    list.push_back({{"rank", rank},
                    {"pid", process->facts.pid},
                    {"framework", cache->framework},
                    {"space", cache->space},
                    {"allocated", cache->allocated},
                    {"reserved", cache->reserved},
                    {"peak_allocated", cache->peak_allocated},
                    {"peak_reserved", cache->peak_reserved},
                    {"refusals", cache->refusals},
                    {"last_refusal", cache->refusals == 0 ? Json() : of_refusal(analysis::refusal_of(*cache))}});
  }
  return list;
}

std::string death_terms_lines(const Report& report) {
  const analysis::Oom& oom = report.oom;
  std::string text;
  if (!oom.fatal && !oom.owners.empty() && !oom.sites.empty() && !report.sites[oom.sites.front().site].named.empty()) {
    const auto& [site, bytes] = oom.sites.front();
    text += fmt::format("    {} of it is {}.\n", text::format_size(bytes), framework_phrase(report.sites[site].named));
  }
  if (const auto region = analysis::region_of_death(report.job, oom); region && !region->empty())
    text += fmt::format("    It was in region {}.\n", region_phrase(*region));
  if (const auto refusal = analysis::fatal_cache_refusal(oom)) text += wrapped(refusal_sentence(*refusal), 4);
  return text;
}

std::string cache_remedy(const Report& report) {
  const auto refusal = analysis::fatal_cache_refusal(report.oom);
  if (!refusal || report.oom.verdict != analysis::Oom::Verdict::device) return "";
  if (refusal->is_fragmentation) {
    return "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad inputs to a few shapes, so that freed blocks "
           "can be used again.";
  }
  return report.leaks.found.empty() ? "Shrink the tensors above: use a smaller batch, or checkpoint the activations."
                                    : "";
}

Json death_terms_json(const Report& report) {
  const auto refusal = analysis::fatal_cache_refusal(report.oom);
  Json cache;
  if (refusal) {
    cache = {{"framework", refusal->cache->framework}, {"space", refusal->cache->space}};
    cache.update(of_refusal(*refusal));
  }
  return {{"region", json::or_null(analysis::region_of_death(report.job, report.oom))},
          {"cause", refusal && refusal->is_fragmentation ? Json("fragmentation") : Json()},
          {"cache", std::move(cache)}};
}

}  // namespace memtrace::cli
