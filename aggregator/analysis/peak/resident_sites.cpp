#include "aggregator/analysis/peak/resident_sites.h"

#include <algorithm>

namespace memtrace::analysis {

Bytes resident_of(const Process& process, const Usage& usage, Bytes held) {
  const bool is_in_rss =
      usage.kind == MemoryKind::heap || usage.kind == MemoryKind::mapped || usage.kind == MemoryKind::shared;
  if (!is_in_rss || held == 0) return held;
  Bytes resident = held;
  for (const Residency& blocks : process.tables.residency) {
    if (key_of(blocks) != key_of(usage) || blocks.requested <= blocks.resident) continue;
    const double part = std::min(1.0, static_cast<double>(held) / static_cast<double>(blocks.requested));
    resident -= static_cast<Bytes>(static_cast<double>(blocks.requested - blocks.resident) * part);
  }
  return std::clamp<Bytes>(resident, 0, std::max<Bytes>(0, process.facts.peak_rss.value_or(INT64_MAX)));
}

std::vector<Bytes> resident_at_peak(const Job& job, const Sites& sites) {
  std::vector<Bytes> resident(sites.all().size());
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Usage& usage : process.usage) {
        const auto site = usage.at_peak == 0 ? std::nullopt : sites.id_of(usage.stack, usage.kind);
        if (site) resident[*site] += rank.stands_for * resident_of(process, usage, usage.at_peak);
      }
    }
  }
  return resident;
}

void add_resident_at_peak(const Process& process, const Sites& sites, std::map<std::size_t, Bytes>& bytes) {
  for (const Usage& usage : process.usage) {
    const auto id =
        usage.at_peak == 0 || is_on_device(usage.kind) ? std::nullopt : sites.id_of(usage.stack, usage.kind);
    if (id && sites[*id].is_in_bytes() && !sites[*id].is_inside_other)
      bytes[*id] += resident_of(process, usage, usage.at_peak);
  }
}

std::vector<OwnerShare> owners_at_peak(const Job& job, const std::vector<int>& ranks, const Sites& sites) {
  std::vector<OwnerShare> shares;
  std::map<NamedOwner::Key, std::size_t> by_key;
  std::map<std::tuple<OwnerKind, FrameId, MemoryKind>, NamedOwner> places;  // as naming a stack is slow
  for (const int number : ranks) {
    const auto rank = job.ranks.find(number);
    if (rank == job.ranks.end()) continue;
    for (const Owner& row : rank->second.shown().tables.owners) {
      if (row.at_peak <= 0) continue;
      const auto [place, is_new_place] = places.try_emplace({row.owner, row.stack, row.kind});
      if (is_new_place) place->second = name_owner(row, sites);
      const NamedOwner owner{row.owner, place->second.place, place->second.site, row.label, row.path};
      const auto [index, is_new] = by_key.try_emplace(owner.key(), shares.size());
      OwnerShare& share = is_new ? shares.emplace_back(OwnerShare{owner}) : shares[index->second];
      share.bytes += row.at_peak;
      share.owner.count += row.count;
      share.owner.in_use += row.in_use;
      if (share.ranks.empty() || share.ranks.back() != number) share.ranks.push_back(number);
    }
  }
  std::ranges::stable_sort(shares, std::greater(), &OwnerShare::bytes);
  return shares;
}

}  // namespace memtrace::analysis
