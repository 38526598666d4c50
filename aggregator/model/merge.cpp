#include "aggregator/model/merge.h"

#include <algorithm>

#include "aggregator/model/extend.h"

namespace memtrace {
namespace {

void shift(History& history, double by_s) {
  for (Sample& sample : history.samples) sample.time_s += by_s;
}

template <typename Tables>
void rebase_tables(Tables& tables, const TreeImport& import, double by_s) {
  Tables::tables([&](auto member) {
    for (auto& row : tables.*member) translate(row, import, by_s);
  });
}

void rebase(Process& process, const TreeImport& import, double by_s) {
  translate(process.facts, import, by_s);
  for (Peak& peak : process.facts.peaks) translate(peak, import, by_s);
  for (Usage& usage : process.usage) usage.stack = import.frame(usage.stack);
  std::map<SeriesKey, History> series;
  for (auto& [key, history] : process.series) {
    shift(history, by_s);
    series[{key.subject, key.kind, import.frame(key.stack)}] = std::move(history);
  }
  process.series = std::move(series);
  rebase_tables(process.tables, import, by_s);
}

void rebase(Rank& rank, const TreeImport& import, double by_s) {
  translate(rank.facts, import, by_s);
  rank.model.reset();  // its frames are those of the other tree
  rebase_tables(rank.tables, import, by_s);
  shift(rank.tree_pss, by_s);
  for (auto& [id, process] : rank.processes) rebase(process, import, by_s);
}

// A spool has a whole history, so it is more than a brief that is a little later.
auto extent(const Rank& rank) {
  const Moment end_s = rank.facts.history_end_s.value_or(rank.facts.end_s);
  return std::tuple(rank.end_delivered, rank.facts.recovered.has_value(), end_s - rank.facts.start_s);
}

TreeImport import_code(Job& job, Job& part) {
  TreeImport import;
  for (const Module& module : part.tree.modules()) import.add_module(job.tree, module);
  for (FrameId id{1}; id < part.tree.frames().end_id(); ++id) {
    const Frame& frame = part.tree.frames()[id];
    const Location& location = part.tree.locations()[frame.location];
    import.add_frame(job.tree, frame.parent, location.module, location.address);
    const auto symbols = part.symbols.find(frame.location);
    if (symbols != part.symbols.end())
      job.symbols.try_emplace(job.tree.frames()[import.frame(id)].location, symbols->second);
  }
  for (const auto& [module, problem] : part.module_problems) {
    job.module_problems.try_emplace(job.tree.add_module(part.tree.modules()[module]), problem);
  }
  return import;
}

}  // namespace

bool are_of_one_run(const Job& a, const Job& b) {
  const auto share_a_process = [](const Rank& one, const Rank& other) {
    if (one.is_outline() || other.is_outline()) return one.host == other.host;
    return one.host == other.host && std::ranges::any_of(one.processes, [&](const auto& mine) {
             return std::ranges::any_of(
                 other.processes, [&](const auto& theirs) { return mine.second.facts.pid == theirs.second.facts.pid; });
           });
  };
  return a.facts.key == b.facts.key && std::ranges::all_of(b.ranks, [&](const auto& rank) {
           const auto same = a.ranks.find(rank.first);
           return same == a.ranks.end() || share_a_process(same->second, rank.second);
         });
}

void merge_into(Job& job, Job part) {
  if (job.facts.key.empty()) job.facts = part.facts;
  const TreeImport import = import_code(job, part);
  job.nodes.merge(part.nodes);
  job.warnings.insert(job.warnings.end(), part.warnings.begin(), part.warnings.end());
  for (auto& [number, rank] : part.ranks) {
    const auto known = job.ranks.find(number);
    if (known != job.ranks.end() && extent(known->second) >= extent(rank)) continue;
    // A start that is already known is surer than a wall clock.
    rebase(rank, import,
           known != job.ranks.end() ? known->second.facts.start_s - rank.facts.start_s
                                    : part.facts.started_unix_s - job.facts.started_unix_s);
    job.ranks[number] = std::move(rank);
  }
}

bool extend_with(Job& job, Job rescued) {
  auto& [number, later] = *rescued.ranks.begin();
  const auto known = job.ranks.find(number);
  if (known != job.ranks.end() && !is_extended_by(known->second, later)) return false;
  later.end_delivered = false;
  if (known == job.ranks.end()) {
    later.facts.history_end_s = later.facts.start_s;
    for (const auto& [id, process] : later.processes) {
      if (later.facts.recovered) *later.facts.recovered += process.facts.peaks[index_of(MemoryKind::heap)].bytes;
    }
    merge_into(job, std::move(rescued));
    return true;
  }
  rebase(later, import_code(job, rescued), known->second.facts.start_s - later.facts.start_s);
  extend(known->second, std::move(later));
  return true;
}

}  // namespace memtrace
