#include "aggregator/analysis/peak/peak.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

constexpr std::size_t kSitesOfProcess = 3;

ProcessAtPeak at_peak(int rank, const Process& process, const Sites& sites) {
  std::map<std::size_t, Bytes> bytes;
  add_resident_at_peak(process, sites, bytes);
  return {rank, &process, largest_shares(bytes, kSitesOfProcess)};
}

// A tenth to spare, and room for the kernel's own records and the launcher's daemon, in steps that a person would type.
Bytes with_margin(Bytes needed) {
  const Bytes wanted = needed + needed / 10 + (64 << 20);
  const Bytes step = wanted > Bytes{16} << 30 ? 1 << 30 : wanted > 1 << 30 ? 100 << 20 : 10 << 20;
  return (wanted + step - 1) / step * step;
}

}  // namespace

Bytes total_of(const Breakdown& parts) {
  Bytes total = 0;
  for (const PartOfPeak& part : kPartsOfPeak) total += parts.*part.bytes;
  return total;
}

Bytes below_peak(const Rank& rank, const Breakdown& parts) {
  return std::max<Bytes>(0, rank.facts.tree_pss.bytes - total_of(parts) + (rank.facts.own_is_apart ? parts.own : 0));
}

std::optional<Bytes> PeakStory::resident_at(std::size_t site, Bytes requested) const {
  const auto blocks = residency.find(site);
  if (blocks == residency.end() || blocks->second.requested < requested / 10 * 9) return std::nullopt;
  return std::min(blocks->second.resident, requested);
}

std::vector<Share> sites_at_peak(const Sites& sites, const std::vector<Bytes>& resident, std::size_t limit) {
  std::vector<Share> shares;
  for (std::size_t id = 0; id < sites.all().size(); ++id) {
    if (const Bytes bytes = sites[id].usage.at_peak().value;
        bytes > 0 && sites[id].is_in_bytes() && (limit == SIZE_MAX || !sites[id].is_labelled_elsewhere))
      shares.push_back({id, bytes});
  }
  std::ranges::stable_sort(shares, std::greater(), [&](const Share& share) { return resident[share.site]; });
  shares.resize(std::min(shares.size(), limit));
  return shares;
}

std::optional<Bytes> recommended_for(const Job& job, const NodeOverview& node) {
  if (node.peak.bytes <= 0) return std::nullopt;
  Bytes needed = node.peak.bytes;
  for (const int number : node.ranks) {
    if (!job.ranks.contains(number)) continue;
    const Rank& rank = job.ranks.at(number);
    needed += rank.main().facts.peak_swap.value_or(0) + rank.limits().helpers;
    if (rank.facts.own_is_apart) needed += rank.main().facts.own_bytes;
  }
  return with_margin(needed);
}

PeakStory explain_peak(const Job& job, const Overview& overview, const Sites& sites) {
  PeakStory story;
  for (const NodeOverview& node : overview.nodes) {
    if (story.node == nullptr || node.peak.bytes > story.node->peak.bytes) story.node = &node;
    story.recommended_mem = std::max(story.recommended_mem, recommended_for(job, node));
  }

  OtherTools& tools = story.other_tools;
  std::vector<int> ranks;
  for (const auto& [number, rank] : job.ranks) {
    if (story.rank < 0 || rank.facts.tree_pss.bytes > job.ranks.at(story.rank).facts.tree_pss.bytes)
      story.rank = number;
    const Process& main = rank.main();
    tools.top = std::max(tools.top, main.facts.peak_rss);
    if (main.facts.has_ledger) tools.massif = std::max(tools.massif.value_or(0), peak_of(main, MemoryKind::heap).value);
    if (rank.facts.tree_rss.bytes > 0) tools.slurm = std::max(tools.slurm.value_or(0), rank.facts.tree_rss.bytes);
    for (const auto& [id, process] : rank.processes) {
      if (process.facts.peak_rss <= tools.time) continue;
      tools.time = process.facts.peak_rss;
      story.process = ProcessAtPeak{number, &process, {}};
    }
    for (const auto& [id, process] : rank.processes) {
      for (const Residency& blocks : process.tables.residency) {
        const auto site = sites.id_of(blocks.stack, blocks.kind);
        if (!site) continue;
        story.residency[*site].requested += blocks.requested;
        story.residency[*site].resident += blocks.resident;
      }
    }
    ranks.push_back(number);
  }
  story.owners = owners_at_peak(job, ranks, sites);
  if (story.process) story.process = at_peak(story.process->rank, *story.process->process, sites);
  if (story.rank < 0) return story;
  for (const auto& [id, process] : job.ranks.at(story.rank).processes) {
    if (process.facts.at_tree_peak > 0) story.tree.push_back(at_peak(story.rank, process, sites));
  }
  std::ranges::stable_sort(story.tree, std::greater(),
                           [](const ProcessAtPeak& each) { return each.process->facts.at_tree_peak; });
  return story;
}

}  // namespace memtrace::analysis
