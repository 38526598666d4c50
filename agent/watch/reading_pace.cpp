#include "agent/watch/reading_pace.h"

#include <utility>

namespace memtrace::agent {
namespace {

constexpr double kPacing = 2000;
// While a run is young its memory moves fast, and a few readings cost little.
constexpr double kYoungPacing = 100;
constexpr double kYoungS = 3;
constexpr double kBreakdownCreditS = 0.15;

}  // namespace

double pacing_at(double age_s) { return age_s < kYoungS ? kYoungPacing : kPacing; }

void PssPace::record_reading(const Resident& tree, double age_s, double cost_s) {
  next_s_ = age_s + pacing_at(age_s) * cost_s;
  soonest_s_ = age_s + kYoungPacing / 2 * cost_s;
  shared_at_reading_ = tree.shared_rss;
}

void PssPace::follow(const Resident& tree) {
  shared_has_moved_ = std::abs(tree.shared_rss - shared_at_reading_) > std::max<Bytes>(4 << 20, tree.pss / 50);
}

// The less credit is left, the higher it must be.
bool BreakdownPace::is_due(Bytes pss, double age_s) {
  const bool has_settled = pss <= std::exchange(last_pss_, pss) + pss / 200;
  const double spent = cost_s_ / (kBreakdownCreditS + age_s / kPacing);
  const auto step = static_cast<Bytes>(static_cast<double>(pss_at_reading_) * (0.02 + spent * spent / 4));
  return pss > pss_at_reading_ + (has_settled ? step : std::max<Bytes>(pss_at_reading_, 32 << 20)) &&
         spent <= (has_settled ? 1 : 0.5);
}

void BreakdownPace::record_reading(Bytes pss, double cost_s) {
  pss_at_reading_ = pss;
  cost_s_ += cost_s;
}

}  // namespace memtrace::agent
