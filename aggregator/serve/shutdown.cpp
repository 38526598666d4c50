#include "aggregator/serve/shutdown.h"

#include <algorithm>
#include <cmath>

#include "share/lib/protocol/limits.h"

namespace memtrace::aggregator {
namespace {

// In units of silence_timeout_s.
constexpr double kSilence = 3;
constexpr double kLongestWait = 2;
constexpr double kSlowNaming = 5;  // an agent waits for six
constexpr double kLateStart = 0.8;

}  // namespace

void Shutdown::heard_from(int rank, double now_s) {
  seen_.insert(rank);
  running_[rank] = now_s;
}

void Shutdown::ended(int rank, bool failed, double now_s) {
  seen_.insert(rank);
  running_.erase(rank);
  count_as_waiting(waiting_[rank] = {now_s, failed && protocol::failure_is_urgent(size_)});
  last_end_s_ = now_s;
}

std::vector<int> Shutdown::lose_silent(double now_s) {
  std::vector<int> silent;
  for (const auto& [rank, heard_s] : running_) {
    if (now_s - heard_s > kSilence * protocol::silence_timeout_s(size_)) silent.push_back(rank);
  }
  for (const int rank : silent) lose(rank, now_s);
  return silent;
}

bool Shutdown::lose(int rank, double now_s) {
  if (running_.erase(rank) == 0) return false;
  last_end_s_ = now_s;
  return true;
}

bool Shutdown::is_over(double now_s) const {
  if (!running_.empty()) return false;
  if (std::ssize(seen_) >= expected_) return true;
  // The others may be slow to start, or may not run under memtrace at all.
  return now_s > (seen_.empty() ? kSilence : kLateStart) * protocol::silence_timeout_s(size_);
}

void Shutdown::count_as_waiting(const Wait& wait) {
  first_wait_s_ = std::min(first_wait_s_.value_or(INFINITY), wait.since_s);
  if (wait.failed) first_failed_wait_s_ = std::min(first_failed_wait_s_.value_or(INFINITY), wait.since_s);
}

double Shutdown::naming_timeout_s() const {
  return (has_slow_names_ ? kSlowNaming : 1) * protocol::silence_timeout_s(size_);
}

bool Shutdown::may_leave(int rank, const Wait& wait, bool named, double now_s) const {
  if (now_s - wait.since_s >
      std::max(kLongestWait * protocol::silence_timeout_s(size_), named ? 0 : naming_timeout_s()))
    return true;
  // A scheduler may end the aggregator along with rank 0. And if nobody runs, one must stay for the summary.
  const bool stays = !has_summary_rank_ && (rank == 0 || (running_.empty() && rank == waiting_.begin()->first));
  return named && !stays;
}

void Shutdown::choose_summary_rank(std::vector<Release>& released, bool final_commit) {
  if (has_summary_rank_ || released.empty()) return;
  // The first to fail or, if none has, the lowest rank at the very end.
  const auto summary_rank = std::ranges::min_element(released, {}, [this](const Release& release) {
    const Wait& wait = waiting_.at(release.rank);
    return wait.failed ? std::pair(0, wait.since_s) : std::pair(1, 0.0);
  });
  has_summary_rank_ = summary_rank->summarizes = final_commit || waiting_.at(summary_rank->rank).failed;
}

}  // namespace memtrace::aggregator
