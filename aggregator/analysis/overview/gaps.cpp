#include "aggregator/analysis/overview/gaps.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "aggregator/analysis/overview/pause_growth.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::analysis {
namespace {

void add_gaps_of(int number, const Rank& rank, std::vector<JobGap>& gaps) {
  const std::optional<Moment> end_s = rank.end_delivered ? std::optional(rank.facts.end_s) : std::nullopt;
  for (const Gap& gap : rank.tables.gaps) {
    if (gap.kind > GapKind::paused) gaps.push_back({gap.kind, {number}, gap.from_s, end_s, gap.command, 0, gap.cause});
  }
  // Many short pauses hide as much as one long one.
  JobGap paused{GapKind::paused, {number}, {}, {}};
  double counted_until_s = -INFINITY;
  Bytes before_overlap = 0;
  for (const Pause& pause : rank.tables.pauses) {
    Bytes grown = 0;
    for (const auto& [id, process] : rank.processes) grown += unrecorded_growth(rank, process, pause);
    // Pauses that are near each other see the same growth.
    if (pause.from_s - side_of(pause) > counted_until_s) {
      counted_until_s = pause.to_s + side_of(pause);
      before_overlap = std::exchange(paused.grown, paused.grown + grown);
    }
    paused.grown = std::max(paused.grown, before_overlap + grown);
    if (grown <= 0) continue;
    if (!paused.from_s) paused.from_s = pause.from_s;
    paused.to_s = pause.to_s;
  }
  if (paused.grown > 0) gaps.push_back(paused);
}

bool bears_on(const JobGap& gap, Question question, const GapScope& scope) {
  const Spoils least = question == Question::peak     ? Spoils::everything
                       : question == Question::growth ? Spoils::sites
                                                      : Spoils::detail;
  if (facts_of(gap.kind).spoils < least || (gap.kind == GapKind::paused && gap.grown < scope.least_growth))
    return false;
  if (!scope.ranks.empty() && !std::ranges::binary_search(scope.ranks, gap.ranks.front())) return false;
  const auto asked = scope.stretches.find(gap.ranks.front());
  return asked == scope.stretches.end() ||
         (gap.from_s.value_or(-INFINITY) < asked->second.to_s && gap.to_s.value_or(INFINITY) > asked->second.from_s);
}

}  // namespace

std::string JobGap::text() const {
  if (kind > GapKind::paused)
    return fmt::format("{}: {}", text::ranks_phrase(ranks), sentence_of(kind, command, cause));
  const double until_s = to_s.value_or(from_s.value_or(0));
  return fmt::format(fmt::runtime(facts_of(kind).sentence), fmt::arg("ranks", text::ranks_phrase(ranks)),
                     fmt::arg("from", text::format_time(std::max<double>(from_s.value_or(0), 0))),
                     fmt::arg("to", text::format_time(until_s)), fmt::arg("size", text::format_size(grown)));
}

std::vector<JobGap> find_gaps(const Job& job) {
  std::vector<JobGap> gaps;
  const std::vector<int>& chosen = job.facts.chosen;
  for (int number = 0; number < job.facts.size; ++number) {
    const auto rank = job.ranks.find(number);
    if (rank == job.ranks.end()) {
      if (chosen.empty() || std::ranges::binary_search(chosen, number))
        gaps.push_back({GapKind::rank_missing, {number}, 0, {}});
      continue;
    }
    const RankFacts& facts = rank->second.facts;
    if (facts.recovered) {
      gaps.push_back({GapKind::recovered, {number}, facts.history_end_s, {}});
    } else if (!rank->second.end_delivered) {
      const bool may_run = !job.finished && facts.end.kind == EndKind::running;
      gaps.push_back({may_run ? GapKind::unfinished : GapKind::rank_lost, {number}, facts.end_s, {}});
    }
    if (rank->second.is_outline() && !rank->second.model) gaps.push_back({GapKind::no_model, {number}, {}, {}});
    add_gaps_of(number, rank->second, gaps);
  }
  return gaps;
}

std::vector<JobGap> gaps_for(std::span<const JobGap> gaps, Question question, const GapScope& scope) {
  std::map<std::tuple<GapKind, std::string_view, Obstacle>, JobGap> joined;
  for (const JobGap& gap : gaps) {
    if (!bears_on(gap, question, scope)) continue;
    const auto [entry, is_new] = joined.try_emplace({gap.kind, gap.command, gap.cause}, gap);
    if (is_new) continue;
    JobGap& sum = entry->second;
    if (sum.ranks.back() != gap.ranks.front()) sum.ranks.push_back(gap.ranks.front());
    sum.from_s = std::min(sum.from_s, gap.from_s);
    sum.to_s = sum.to_s && gap.to_s ? std::max(sum.to_s, gap.to_s) : std::nullopt;
    sum.grown = std::max(sum.grown, gap.grown);
  }
  std::vector<JobGap> found;
  found.reserve(joined.size());
  for (auto& [key, gap] : joined) found.push_back(std::move(gap));
  return found;
}

}  // namespace memtrace::analysis
