#include "agent/history/level_history.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr double kRecentS = 60;
constexpr double kMomentEveryS = 20;
constexpr std::size_t kGrowers = 5;
constexpr Bytes kLeastGrowth = 1 << 20;

}  // namespace

bool LevelHistory::add_mark(ProcessRecord& record, Mark mark, const std::vector<Level>& levels) {
  ProcessTables& tables = record.tables;
  if (tables.marks.size() >= 2 * layout::kMaxMarks || tables.marked_levels.size() > layout::kMaxMarkedLevels)
    return false;
  marked_.resize(record.usage.size());
  for (std::size_t slot = 0; slot < marked_.size(); ++slot) {
    const Level level = slot < levels.size() ? levels[slot] : Level();
    if (std::exchange(marked_[slot], level).live == level.live) continue;
    const Usage& usage = record.usage[slot];
    tables.marked_levels.push_back({std::ssize(tables.marks), usage.stack, usage.kind, level.live, level.variance});
  }
  tables.marks.push_back(std::move(mark));
  return true;
}

void LevelHistory::follow_growth(ProcessRecord& record, double now_s) {
  if (snapshots_.empty()) snapshots_.push_back({record.facts.start_s, {}});
  if (now_s >= snapshots_.back().time_s + kMomentEveryS) {
    Snapshot& moment = snapshots_.emplace_back(Snapshot{now_s, {}});
    for (const Usage& usage : record.usage) moment.live.push_back(usage.live);
  }
  while (snapshots_.size() > 1 && snapshots_[1].time_s <= now_s - kRecentS) snapshots_.erase(snapshots_.begin());

  const Snapshot& then = snapshots_.front();
  std::vector<RecentGrowth>& growers = record.tables.recent_growth;
  growers.clear();
  for (std::size_t slot = 0; slot < record.usage.size(); ++slot) {
    const Usage& usage = record.usage[slot];
    const Bytes grown = usage.live - (slot < then.live.size() ? then.live[slot] : 0);
    if (grown >= kLeastGrowth) growers.push_back({usage.stack, usage.kind, then.time_s, grown});
  }
  std::ranges::stable_sort(growers, std::greater(), &RecentGrowth::grown);
  growers.resize(std::min(growers.size(), kGrowers));
}

}  // namespace memtrace::agent
