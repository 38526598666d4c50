#include "aggregator/analysis/peak/last_stand.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

bool died_unseen(const Rank& rank, Collection collection) {
  const EndKind end = rank.facts.end.kind;
  return !rank.end_delivered && end != EndKind::exit && (end != EndKind::running || collection != Collection::running);
}

std::pair<Bytes, Bytes> appetite_of(const Rank& rank) {
  Bytes grown = 0;
  for (const auto& [id, process] : rank.processes) {
    for (const RecentGrowth& growth : process.tables.recent_growth)
      grown += is_on_device(growth.kind) || process.facts.end.kind == EndKind::exit ? 0 : growth.grown;
  }
  return {grown, rank.facts.tree_pss.bytes};
}

double room_part(const Danger& danger) {
  return static_cast<double>(danger.room) / static_cast<double>(std::max<Bytes>(danger.limit, 1));
}

// Its latest look, or else its last reading with what the ledgers added to that.
std::optional<LastStand> stand_on(const Job& job, const NodeOverview& node, Collection collection) {
  std::optional<LastStand> stand;
  std::optional<Danger> seen;
  Bytes added = 0;
  double ended_well_s = -INFINITY;
  for (const int number : node.ranks) {
    const auto found = job.ranks.find(number);
    if (found == job.ranks.end()) continue;
    const Rank& rank = found->second;
    if (rank.facts.end == End{EndKind::exit, 0}) ended_well_s = std::max<double>(ended_well_s, rank.facts.end_s);
    if (!died_unseen(rank, collection)) continue;
    for (const Danger& danger : rank.tables.dangers) {
      if (!seen || danger.time_s > seen->time_s) seen = danger;
    }
    added += rank.facts.recovered.value_or(0);
    if (stand && appetite_of(rank) <= appetite_of(job.ranks.at(stand->rank))) continue;
    const Limits& limits = rank.limits();
    stand = {number,
             {rank.facts.end_s, limits.limit, limits.source, std::max(node.peak.bytes, limits.used.value_or(0))},
             rank.facts.end.kind == EndKind::oom};
  }
  if (!stand || (ended_well_s > stand->danger.time_s && !stand->is_counted)) return std::nullopt;
  Danger& danger = stand->danger;
  if (seen) danger = *seen;
  if (!seen) danger.room = danger.limit;  // an earlier peak says nothing of the end
  if (added > danger.limit / 10 && danger.limit > 0) {
    danger.room = std::max<Bytes>(0, (seen ? danger.room : danger.limit - danger.used) - added);
    danger.used = std::max(danger.used, std::min(danger.limit, danger.used + added));
  }
  return stand;
}

}  // namespace

std::optional<LastStand> find_last_stand(const Job& job, const Overview& overview, Collection collection,
                                         bool slurm_says_oom) {
  const auto order = [](const LastStand& stand) {
    return std::tuple(!stand.is_counted, !stand.danger.is_at_limit(), room_part(stand.danger), -stand.danger.used);
  };
  std::optional<LastStand> worst;
  for (const NodeOverview& node : overview.nodes) {
    const auto stand = stand_on(job, node, collection);
    if (stand && (!worst || order(*stand) < order(*worst))) worst = stand;
  }
  return worst && (worst->is_counted || worst->danger.is_at_limit() || slurm_says_oom) ? worst : std::nullopt;
}

std::optional<LastStand> find_present_danger(const Job& job) {
  std::optional<LastStand> worst;
  for (const auto& [number, rank] : job.ranks) {
    if (rank.facts.end.kind != EndKind::running) continue;
    for (const Danger& danger : rank.tables.dangers) {
      if (!worst || room_part(danger) < room_part(worst->danger)) worst = {number, danger, false};
    }
  }
  return worst;
}

}  // namespace memtrace::analysis
