#include "aggregator/serve/closing.h"

#include <algorithm>

#include "agent/protocol/limits.h"

namespace memtrace {
namespace {

// In units of patience_s.
constexpr double kSilence = 3;
constexpr double kLongestWait = 2;
constexpr double kLateStart = 0.8;

}  // namespace

void Closing::heard_from(int rank, double now_s) {
  seen_.insert(rank);
  running_[rank] = now_s;
}

void Closing::ended(int rank, bool failed, double now_s) {
  seen_.insert(rank);
  running_.erase(rank);
  waiting_[rank] = {now_s, failed && failure_is_urgent(size_)};
  last_end_s_ = now_s;
}

std::vector<int> Closing::lose_silent(double now_s) {
  std::vector<int> silent;
  for (const auto& [rank, heard_s] : running_) {
    if (now_s - heard_s > kSilence * patience_s(size_)) silent.push_back(rank);
  }
  for (const int rank : silent) lose(rank, now_s);
  return silent;
}

bool Closing::lose(int rank, double now_s) {
  if (running_.erase(rank) == 0) return false;
  last_end_s_ = now_s;
  return true;
}

bool Closing::is_over(double now_s) const {
  if (!running_.empty()) return false;
  if (std::ssize(seen_) >= expected_) return true;
  // The others may be slow to start, or may not run under memtrace at all.
  return now_s > (seen_.empty() ? kSilence : kLateStart) * patience_s(size_);
}

std::optional<double> Closing::first_wait_s(bool only_failed) const {
  std::optional<double> first;
  for (const auto& [rank, wait] : waiting_) {
    if (wait.failed || !only_failed) first = std::min(first.value_or(wait.since_s), wait.since_s);
  }
  return first;
}

bool Closing::may_leave(int rank, const Wait& wait, bool named, double now_s) const {
  if (now_s - wait.since_s > kLongestWait * patience_s(size_)) return true;
  // A scheduler may end the aggregator along with rank 0. And if nobody runs, one must stay for the summary.
  const bool stays = !has_speaker_ && (rank == 0 || (running_.empty() && rank == waiting_.begin()->first));
  return named && !stays;
}

void Closing::choose_speaker(std::vector<Release>& released, bool final_commit) {
  if (has_speaker_ || released.empty()) return;
  // The first to fail or, if none has, the lowest rank at the very end.
  const auto speaker = std::ranges::min_element(released, {}, [this](const Release& release) {
    const Wait& wait = waiting_.at(release.rank);
    return wait.failed ? std::pair(0, wait.since_s) : std::pair(1, 0.0);
  });
  has_speaker_ = speaker->summarizes = final_commit || waiting_.at(speaker->rank).failed;
}

}  // namespace memtrace
