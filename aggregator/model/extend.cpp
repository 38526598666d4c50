#include "aggregator/model/extend.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace memtrace {
namespace {

constexpr std::size_t kMostGrowers = 5;
constexpr Bytes kLeastGrown = 1 << 20;

Bytes requested_by(const Process& process) {
  Bytes sum = 0;
  for (const Usage& usage : process.usage) {
    if (usage.kind == MemoryKind::heap || usage.kind == MemoryKind::mapped || usage.kind == MemoryKind::shared)
      sum += usage.live;
  }
  return sum;
}

// What each stack has gained since the start of the stretch that the process's table is of.
std::vector<RecentGrowth> growth_until(const Process& process, const std::vector<Usage>& last) {
  const std::vector<RecentGrowth>& known = process.tables.recent_growth;
  std::map<UsageKey, Bytes> grown;
  for (const Usage& usage : last) grown[key_of(usage)] += usage.live;
  for (const Usage& usage : process.usage) grown[key_of(usage)] -= usage.live;
  for (const RecentGrowth& row : known) grown[key_of(row)] += row.grown;
  std::vector<RecentGrowth> rows;
  for (const auto& [key, bytes] : grown) {
    if (bytes >= kLeastGrown)
      rows.push_back({key.stack, key.kind, known.empty() ? process.facts.end_s : known.front().since_s, bytes});
  }
  std::ranges::stable_sort(rows, std::greater(), &RecentGrowth::grown);
  rows.resize(std::min(rows.size(), kMostGrowers));
  return rows;
}

void take_ledger(Process& process, Process later) {
  later.tables.recent_growth.clear();
  process.tables.recent_growth = growth_until(process, later.usage);
  // Ages belong with the history, and an agent has marks that the ledger has not.
  later.tables.survivors.clear();
  later.tables.lifetimes.clear();
  if (later.tables.marks.size() <= process.tables.marks.size()) {
    later.tables.marks.clear();
    later.tables.marked_levels.clear();
  }
  ProcessTables::tables([&](auto member) {
    if (!(later.tables.*member).empty()) process.tables.*member = std::move(later.tables.*member);
  });
  process.usage = std::move(later.usage);

  ProcessFacts& facts = process.facts;
  const ProcessFacts& last = later.facts;
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind)
    facts.peaks[kind].raise(last.peaks[kind].bytes, last.peaks[kind].at_s);
  std::tie(facts.command, facts.has_ledger, facts.largest_interval, facts.sampled_frees, facts.own_bytes,
           facts.own_cpu_s, facts.failures) =
      std::tie(last.command, last.has_ledger, last.largest_interval, last.sampled_frees, last.own_bytes, last.own_cpu_s,
               last.failures);
}

// A brief has the stacks that hold most, so no other holds more than the least of them.
void take_brief(Process& process, Process later) {
  if (!later.usage.empty()) {
    const Bytes least = std::ranges::min(later.usage, {}, &Usage::live).live;
    std::erase_if(process.usage, [&](const Usage& usage) {
      return std::ranges::any_of(later.usage, [&](const Usage& row) { return key_of(row) == key_of(usage); });
    });
    for (Usage& usage : process.usage) usage.live = std::min(usage.live, least);
    process.usage.insert(process.usage.end(), later.usage.begin(), later.usage.end());
  }
  process.tables.recent_growth = std::move(later.tables.recent_growth);
  if (!later.tables.breakdown.empty()) process.tables.breakdown = std::move(later.tables.breakdown);
  process.facts = std::move(later.facts);
}

bool was_running(const ProcessFacts& facts) {
  return facts.end.kind == EndKind::running || facts.end.kind == EndKind::lost;
}

// In a pid namespace a ledger has another pid than its agent found. One that began after the image with its pid was
// last seen is of the next image.
bool is_same_image(const ProcessFacts& known, const ProcessFacts& later) {
  if (known.has_ledger && later.has_ledger && std::abs(known.start_s - later.start_s) < 1e-6) return true;
  return known.pid == later.pid && was_running(known) && (!known.has_ledger || later.start_s <= known.end_s);
}

void end_images_before(Rank& rank, const ProcessFacts& next) {
  for (auto& [id, process] : rank.processes) {
    if (process.facts.pid != next.pid || !was_running(process.facts)) continue;
    process.facts.end = {EndKind::exec, std::nullopt};
    process.tables.recent_growth.clear();
    for (Usage& usage : process.usage) {
      usage.live = 0;
      usage.live_blocks = usage.live_variance = 0;
    }
  }
}

void extend_processes(Rank& rank, Rank& later) {
  const bool knows_main = later.facts.mpi_at(layout::MpiMoment::init_called) || rank.is_outline();
  std::set<ProcessId> taken;
  for (auto& [its_id, last] : later.processes) {
    const ProcessFacts& facts = last.facts;
    const auto known = std::ranges::find_if(rank.processes, [&](const auto& entry) {
      return !taken.contains(entry.first) && is_same_image(entry.second.facts, facts);
    });
    ProcessId id = known != rank.processes.end() ? known->first
                   : rank.processes.empty()      ? ProcessId{}
                                                 : rank.processes.rbegin()->first;
    if (known == rank.processes.end()) {
      end_images_before(rank, facts);
      last.series.clear();
      rank.processes[++id] = std::move(last);
    } else if (!later.facts.recovered) {
      take_brief(known->second, std::move(last));
    } else {
      Process& process = known->second;
      const Moment end_s = std::max(process.facts.end_s, facts.end_s);
      const End end = facts.end;
      if (facts.has_ledger) take_ledger(process, std::move(last));
      std::tie(process.facts.end, process.facts.end_s) = std::tie(end, end_s);
    }
    taken.insert(id);
    if (its_id == later.facts.main_process && (knows_main || rank.main().facts.end.kind == EndKind::exec))
      rank.facts.main_process = id;
  }
}

// The samples of owners refer to their rows, so those keep their places.
void take_owners(std::vector<Owner>& owners, const std::vector<Owner>& largest) {
  if (largest.empty()) return;
  const Bytes least = std::ranges::min(largest, {}, &Owner::at_peak).at_peak;
  for (Owner& owner : owners) owner.at_peak = std::min(owner.at_peak, least);
  for (const Owner& row : largest) {
    const auto known = std::ranges::find_if(owners, [&](const Owner& owner) {
      return std::tie(owner.owner, owner.stack, owner.kind, owner.label, owner.path) ==
             std::tie(row.owner, row.stack, row.kind, row.label, row.path);
    });
    (known == owners.end() ? owners.emplace_back() : *known) = row;
  }
}

Bytes requested_by(const Rank& rank) {
  Bytes sum = 0;
  for (const auto& [id, process] : rank.processes)
    sum += process.facts.end.kind == EndKind::exit ? 0 : requested_by(process);
  return sum;
}

}  // namespace

bool is_extended_by(const Rank& rank, const Rank& later) {
  constexpr double kSameReadingS = 1e-6;
  return !rank.end_delivered && !rank.facts.recovered &&
         (later.facts.recovered ||
          later.facts.end_s - later.facts.start_s > rank.facts.end_s - rank.facts.start_s + kSameReadingS);
}

void extend(Rank& rank, Rank later) {
  const Bytes before = requested_by(rank);
  extend_processes(rank, later);
  RankFacts& facts = rank.facts;
  if (!facts.history_end_s) facts.history_end_s = facts.end_s;
  if (later.facts.recovered) {
    facts.recovered = std::max<Bytes>(0, requested_by(rank) - before);
    facts.end = later.facts.end;
    facts.end_s = std::max(facts.end_s, later.facts.end_s);
    if (later.facts.mpi_at(layout::MpiMoment::init_called)) facts.mpi_s = later.facts.mpi_s;
    for (const Gap& gap : later.tables.gaps) {
      if (std::ranges::count(rank.tables.gaps, gap.kind, &Gap::kind) == 0) rank.tables.gaps.push_back(gap);
    }
    for (const std::string& warning : later.facts.warnings) {
      if (std::ranges::count(facts.warnings, warning) == 0) facts.warnings.push_back(warning);
    }
    return;
  }
  std::tie(later.facts.main_process, later.facts.end, later.facts.history_end_s, later.facts.warnings) =
      std::tie(facts.main_process, facts.end, facts.history_end_s, facts.warnings);
  facts = std::move(later.facts);
  rank.tree_pss = std::move(later.tree_pss);
  rank.tables.limits = std::move(later.tables.limits);
  rank.tables.dangers = std::move(later.tables.dangers);
  rank.tables.neighbours = std::move(later.tables.neighbours);
  take_owners(rank.tables.owners, later.tables.owners);
}

}  // namespace memtrace
