#include "agent/history/stack_history.h"

#include <algorithm>
#include <utility>

namespace memtrace::agent {
namespace {

constexpr Bytes kSmallestListed = 16 << 10;
constexpr Bytes kGrowthWeight = 16;

}  // namespace

Bytes StackHistory::Candidate::scale() const { return counts_objects(key.kind) ? kBytesPerObject : 1; }

double StackHistory::Candidate::score() const {
  return static_cast<double>(highest + kGrowthWeight * std::max<Bytes>(0, live - baseline)) *
         static_cast<double>(scale());
}

void StackHistory::Shortlist::review(ProcessRecord& record, Room in_rank) {
  const std::size_t most = in_rank == Room::ample ? room : std::max(listed.size(), std::min(room, room / 16 + 1));
  const auto score = [this](std::size_t index) { return all[index].score(); };
  std::vector<std::size_t> contenders;
  for (std::size_t index = 0; index < all.size(); ++index) {
    Candidate& candidate = all[index];
    candidate.high_so_far = std::max(candidate.high_so_far, candidate.live);
    candidate.highest = std::max(candidate.listed ? candidate.highest : 0, candidate.live);
    if (!candidate.listed && candidate.live >= kSmallestListed / candidate.scale()) contenders.push_back(index);
  }
  const auto best_end = contenders.begin() + static_cast<std::ptrdiff_t>(std::min(room, contenders.size()));
  std::ranges::partial_sort(contenders, best_end, std::greater(), score);

  for (const std::size_t contender : std::span(contenders.begin(), best_end)) {
    if (listed.size() == most) {
      // Twice the score, so that two alike do not take turns and lose their history each time.
      const auto weakest = std::ranges::min_element(listed, {}, score);
      if (score(contender) < 2 * score(*weakest)) return;
      Candidate& loser = all[*weakest];
      loser.listed = false;
      record.series_of({Subject::other, loser.key.kind}).absorb(record.series_of(loser.key));
      record.drop_series(loser.key);
      listed.erase(weakest);
    }
    all[contender].listed = true;
    listed.push_back(contender);
  }
}

std::size_t StackHistory::caller_of(const Usage& usage, CallTree& tree) {
  const FrameId alone = tree.add_frame(kRootFrame, tree.frames()[usage.stack].location);
  const SeriesKey key{Subject::caller, usage.kind, alone};
  const auto [entry, is_new] = caller_index_.try_emplace(key, callers_.all.size());
  if (is_new) callers_.all.push_back({key});
  return entry->second;
}

void StackHistory::take_levels(ProcessRecord& record, CallTree& tree, double time_s, Room room) {
  if (time_s >= next_baseline_s_) {
    next_baseline_s_ = time_s * 2;
    for (Shortlist* list : {&stacks_, &callers_}) {
      for (Candidate& candidate : list->all)
        candidate.baseline = std::exchange(candidate.high_at_checkpoint, candidate.high_so_far);
    }
  }
  totals_ = other_ = {};
  for (std::size_t slot = 0; slot < record.usage.size(); ++slot) {
    const Usage& usage = record.usage[slot];
    if (slot == stacks_.all.size()) {
      stacks_.all.push_back({{Subject::stack, usage.kind, usage.stack}});
      caller_of_stack_.push_back(caller_of(usage, tree));
    }
    stacks_.all[slot].live = usage.live;
    totals_[index_of(usage.kind)] += usage.live;
    used_[index_of(usage.kind)] |= usage.allocations > 0;
  }
  stacks_.review(record, room);

  for (Candidate& caller : callers_.all) caller.live = 0;
  for (std::size_t slot = 0; slot < stacks_.all.size(); ++slot) {
    if (!stacks_.all[slot].listed) callers_.all[caller_of_stack_[slot]].live += stacks_.all[slot].live;
  }
  callers_.review(record, room);
  for (const Candidate& caller : callers_.all) other_[index_of(caller.key.kind)] += caller.listed ? 0 : caller.live;
}

void StackHistory::observe(ProcessRecord& record, double time_s) const {
  for (const Shortlist* list : {&stacks_, &callers_}) {
    for (const std::size_t index : list->listed)
      record.series_of(list->all[index].key).observe(time_s, list->all[index].live);
  }
  for (std::size_t index = 0; index < kMemoryKinds; ++index) {
    if (!used_[index]) continue;
    const auto kind = static_cast<MemoryKind>(index);
    record.series_of({Subject::other, kind}).observe(time_s, other_[index]);
    record.series_of({Subject::total, kind}).observe(time_s, totals_[index]);
  }
}

}  // namespace memtrace::agent
