#include "agent/survey/survey_pace.h"

#include <algorithm>
#include <tuple>

namespace memtrace::agent {
namespace {

constexpr double kShortestPeriodS = 0.25;
constexpr double kLongestPeriodS = 64;
constexpr double kShortestPlateauS = 0.03;
constexpr std::int64_t kLeastRise = 4 << 20;

double time_to_next_moment(double age_s, double unix_s) {
  const double period_s = std::exp2(std::ceil(std::log2(std::clamp(age_s / 3, kShortestPeriodS, kLongestPeriodS))));
  // The two clocks drift, so this may be just before the moment that it was meant for.
  return 1.1 * period_s - std::fmod(unix_s + 0.1 * period_s, period_s);
}

}  // namespace

bool SurveyPace::is_due(std::int64_t level, double age_s, double unix_s) {
  if (std::abs(level - plateau_) > plateau_ / 100) std::tie(plateau_, plateau_since_s_) = std::tie(level, age_s);
  const bool is_moment = age_s >= next_s_;
  const bool is_first = next_s_ == 0;
  if (is_moment) next_s_ = age_s + time_to_next_moment(age_s, unix_s);
  const bool is_higher = level - highest_ > std::max(kLeastRise, highest_ / 4);
  const bool has_settled = age_s - plateau_since_s_ >= std::max(kShortestPlateauS, age_s / 50);
  const double left_s = allowance_.left_s(age_s);
  // Whatever they cost, there can be only a few that are each much higher, or much later, than the last.
  const bool is_needed = is_moment ? left_s > 0 || is_higher || age_s > 2.2 * surveyed_s_
                                   : is_higher && has_settled && left_s > allowance_.credit_s / 2;
  if (is_first || !is_needed) return false;
  surveyed_s_ = age_s;
  highest_ = std::max(highest_, level);
  return true;
}

}  // namespace memtrace::agent
