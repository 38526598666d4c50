#include "aggregator/serve/commit_schedule.h"

#include <cmath>
#include <utility>

#include "share/lib/protocol/limits.h"

namespace memtrace::aggregator {
namespace {

constexpr double kCommitPeriodS = 1;
constexpr double kCommitPacing = 50;
// While no rank reaches a new peak, commits may be this far apart, or nearly half of the job's age.
constexpr double kQuietCommitPeriodS = 10;
// A node in danger may take the aggregator with it.
constexpr double kDangerPeriodS = 0.1;
constexpr double kUrgentPacing = 4;
// After a failure the launcher must hear promptly, so names are awaited only briefly.
constexpr double kFailureGraceS = 0.1;
constexpr double kFailureNamingS = 0.5;

}  // namespace

double CommitSchedule::due_s(const Waiting& waiting) const {
  if (waiting.failed_since_s)
    return std::max(committed_s_ + cost_s_,
                    *waiting.failed_since_s + (waiting.is_named ? kFailureGraceS : kFailureNamingS));
  if (news_ == News::danger) return committed_s_ + std::max(kDangerPeriodS, kUrgentPacing * usual_cost_s_);
  // The others as a rule end within moments, and then one commit serves them all.
  if (waiting.since_s) {
    return std::max(committed_s_ + 4 * usual_cost_s_,
                    std::max(committed_s_, *waiting.since_s) + 1.5 * protocol::send_period_s(size_));
  }
  if (news_ == News::none) return INFINITY;
  if (news_ == News::departure) return committed_s_ + std::max(kCommitPeriodS, kUrgentPacing * usual_cost_s_);
  const double quiet_s = news_ == News::new_peak ? 0 : std::min(committed_s_ / 2 - 1, kQuietCommitPeriodS);
  return committed_s_ + std::max({kCommitPeriodS, quiet_s, kCommitPacing * usual_cost_s_});
}

void CommitSchedule::committed(double now_s, double cost_s) {
  if (has_news()) usual_cost_s_ = std::min(cost_s, std::exchange(cost_s_, cost_s));
  committed_s_ = now_s;
  news_ = News::none;
}

}  // namespace memtrace::aggregator
