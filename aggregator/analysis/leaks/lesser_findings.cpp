#include "aggregator/analysis/leaks/lesser_findings.h"

#include <algorithm>

#include "aggregator/model/outlines.h"

namespace memtrace::analysis {
namespace {

constexpr Bytes kLeastImbalance = 4 << 20;
constexpr std::size_t kImbalanceSites = 5;

bool leaks_at(const Leaks& leaks, std::size_t site) {
  return std::ranges::count(leaks.found, std::optional(site), &Leak::site) != 0;
}

std::map<std::size_t, Bytes> held_at_peak(const Rank& rank, const Sites& sites, const Leaks& leaks) {
  std::map<std::size_t, Bytes> bytes;
  for (const auto& [id, process] : rank.processes) add_shares(process, &Usage::at_peak, sites, bytes);
  for (const Leak& leak : leaks.found) {
    if (leak.site) bytes.erase(*leak.site);
  }
  return bytes;
}

template <typename Figure>
std::vector<std::size_t> largest_by(const Sites& sites, Figure figure) {
  std::map<std::size_t, Bytes> figures;
  for (std::size_t id = 0; id < sites.all().size(); ++id) figures[id] = figure(id);
  std::vector<std::size_t> ids;
  for (const Share& share : largest_shares(figures, figures.size())) ids.push_back(share.site);
  return ids;
}

}  // namespace

std::optional<Imbalance> find_imbalance(const Job& job, const Sites& sites, const Leaks& leaks) {
  std::vector<std::pair<Bytes, int>> peaks;
  for (const auto& [number, rank] : job.ranks) {
    if (rank.is_outline()) continue;
    Bytes peak = 0;
    for (const auto& [site, bytes] : held_at_peak(rank, sites, leaks)) peak += bytes;
    peaks.insert(peaks.end(), rank.stands_for, {peak, number});
  }
  if (peaks.size() < 2) return std::nullopt;
  std::ranges::sort(peaks);
  const auto [peak, rank] = peaks.back();
  const auto [median_peak, median_rank] = peaks[(peaks.size() - 1) / 2];
  const Bytes error = peak_of(job.ranks.at(rank).main(), MemoryKind::heap).error;
  if (peak - median_peak < std::max(kLeastImbalance, median_peak / 5) + error) return std::nullopt;

  std::map<std::size_t, Bytes> extra = held_at_peak(job.ranks.at(rank), sites, leaks);
  for (const auto& [site, bytes] : held_at_peak(job.ranks.at(median_rank), sites, leaks)) extra[site] -= bytes;
  const Bytes least = (peak - median_peak) / 50;
  std::erase_if(extra, [&](const auto& entry) { return entry.second < least; });
  return Imbalance{rank, median_rank, peak, median_peak, largest_shares(extra, kImbalanceSites)};
}

std::vector<std::size_t> unfreed_sites(const Sites& sites, const Leaks& leaks) {
  return largest_by(sites, [&](std::size_t id) { return leaks_at(leaks, id) ? 0 : sites[id].usage.live().value; });
}

std::map<std::size_t, std::vector<int>> ranks_holding(const Job& job, const Sites& sites) {
  std::map<std::size_t, std::vector<int>> holding;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Usage& usage : process.usage) {
        const auto site = usage.live > 0 ? sites.id_of(usage.stack, usage.kind) : std::nullopt;
        if (site && (holding[*site].empty() || holding[*site].back() != number)) holding[*site].push_back(number);
      }
    }
  }
  const Lookalikes lookalikes = lookalikes_in(job);
  for (auto& [site, ranks] : holding) add_lookalikes(ranks, lookalikes);
  return holding;
}

std::vector<std::size_t> churning_sites(const Sites& sites) {
  return largest_by(
      sites, [&](std::size_t id) { return sites[id].usage.allocations().value - sites[id].usage.live_blocks().value; });
}

}  // namespace memtrace::analysis
