#include "agent/watch/reading_pace.h"

#include <tuple>
#include <utility>

namespace memtrace::agent {
namespace {

constexpr double kPacing = 2000;
// While a run is young its memory moves fast, and a few readings cost little.
constexpr double kYoungPacing = 100;
constexpr double kYoungS = 3;
constexpr double kPacingOfMoves = 50;
constexpr double kPacingOfStillPss = 4;  // times the usual

constexpr Bytes kLeastMove = 4 << 20;
constexpr double kLeastDoubt = 1.0 / 1024;

constexpr double kOwnerCreditS = 0.15;
constexpr double kCreditBelowHighS = 0.01;
constexpr double kPacingBelowHigh = 8000;
constexpr double kLeastWaitS = 0.4;

}  // namespace

double pacing_at(double age_s) { return age_s < kYoungS ? kYoungPacing : kPacing; }

void CopyGauge::record_reading(const Resident& tree) {
  if (tree.faulted < kLeastMove / 4) return;
  rate_ = std::clamp(static_cast<double>(tree.unforeseen) / static_cast<double>(tree.faulted), 0.0, 1.0);
  doubt_ = std::max({rate_, doubt_ / 4, kLeastDoubt});
}

Bytes CopyGauge::estimate(const Resident& tree) const {
  return std::min(tree.shared_anonymous, static_cast<Bytes>(static_cast<double>(tree.faulted) * rate_));
}

Bytes CopyGauge::suspected(const Resident& tree) const {
  return std::min(tree.shared_anonymous, static_cast<Bytes>(static_cast<double>(tree.faulted) * doubt_));
}

void PssPace::record_reading(const Resident& tree, double age_s, std::optional<double> cost_s) {
  cost_s_ = cost_s.value_or(cost_s_);
  next_s_ = age_s + pacing_at(age_s) * kPacingOfStillPss * cost_s_;
  soonest_s_ = age_s + kPacingOfMoves * cost_s_;
  shared_at_reading_ = tree.shared_rss;
}

void PssPace::follow(const Resident& tree, Bytes unseen) {
  has_moved_ = std::abs(tree.shared_rss - shared_at_reading_) + unseen > std::max(kLeastMove, tree.pss / 50);
}

bool ChildPace::is_due(double age_s, std::string (*newest_pid)()) {
  if (age_s >= next_s_) return true;
  if (age_s < next_look_s_) return false;
  next_look_s_ = age_s + kLeastWaitS;
  const std::string newest = newest_pid();
  const bool is_new = std::exchange(newest_pid_, newest) != newest;
  pacing_ = std::clamp(is_new ? pacing_ * 2 : pacing_ / 2, kPacingOfMoves, kPacing);
  return is_new;
}

void ChildPace::record_search(double age_s, double cost_s, bool found_new) {
  if (found_new) pacing_ = kPacingOfMoves / 2;
  // A child counts from its second sight.
  next_s_ = age_s + std::max(0.1, (found_new ? kPacingOfMoves : pacing_at(age_s)) * cost_s);
  next_look_s_ = age_s + std::max(kLeastWaitS, pacing_ * cost_s);
}

// A new high is read once it has stopped rising, and now and then while it rises. The less credit is left, the higher
// it must be. Below the high, a few readings are enough to show what grows there.
bool OwnerPace::is_due(const Levels& levels, double age_s) {
  const Levels last = std::exchange(last_, levels);
  const auto has_settled = [&](Bytes Levels::*level) { return levels.*level <= last.*level + levels.*level / 200; };
  const double spent = cost_s_ / (kOwnerCreditS + age_s / kPacing);
  const double waited_s = age_s - read_s_;
  const bool has_waited = waited_s >= std::max(kLeastWaitS, age_s / 6);
  const Bytes step =
      std::max<Bytes>(256 << 10, static_cast<Bytes>(static_cast<double>(high_.need) * (0.02 + spent * spent / 4)));
  const Bytes rise = levels.need - high_.need;
  is_below_high_ = false;
  if (levels.need > plateau_ + plateau_ / 50) std::tie(plateau_, plateau_since_s_) = std::tie(levels.need, age_s);
  // The readings on the way up must not leave a lasting high unread. Such highs are far apart, so they are few.
  if (age_s - plateau_since_s_ >= std::max(kLeastWaitS, age_s / 12) &&
      rise > std::max(kLeastMove, high_.need / (spent <= 2 ? 16 : 4)))
    return true;
  if (rise > step && spent <= 1) {
    if (has_waited ||
        (has_settled(&Levels::need) && (rise > std::max(high_.need / 8, kLeastMove) || waited_s >= age_s / 8)))
      return true;
    if (rise > std::max<Bytes>(high_.need, 32 << 20) && spent <= 0.5) return true;
  }
  for (const auto level : {&Levels::files, &Levels::requested, &Levels::huge_pool}) {
    const Bytes least = std::max({has_waited ? 0 : step, high_.*level / (has_waited ? 128 : 8),
                                  level == &Levels::requested ? 4 * kLeastMove : kLeastMove / 4});
    if (levels.*level - high_.*level > least && has_settled(level) && has_settled(&Levels::need) && spent <= 0.5 &&
        (waited_s >= age_s / 8 || levels.*level - high_.*level > 4 * least))
      return true;
  }
  is_below_high_ = has_waited && levels.need - need_at_reading_ > kLeastMove / 4 && spent <= 1 &&
                   cost_below_high_s_ < kCreditBelowHighS + age_s / kPacingBelowHigh;
  if (!is_below_high_) need_at_reading_ = std::min(need_at_reading_, levels.need);
  return is_below_high_;
}

void OwnerPace::record_reading(const Levels& levels, double age_s, double cost_s) {
  // What came while the areas were being read may not be in them.
  high_ = {std::max(high_.need, std::min(levels.need, last_.need)), std::max(high_.files, last_.files),
           std::max(high_.requested, last_.requested), std::max(high_.huge_pool, last_.huge_pool)};
  need_at_reading_ = levels.need;
  read_s_ = age_s;
  (is_below_high_ ? cost_below_high_s_ : cost_s_) += cost_s;
}

}  // namespace memtrace::agent
