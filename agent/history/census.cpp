#include "agent/history/census.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace memtrace::agent {
namespace {

using layout::kTickS;

constexpr std::size_t kLeastPeriods = 3;
constexpr Bytes kMostInCohort = Bytes{1} << 50;

// Blocks outlive an age if, from there on, this many stay for each that is freed.
constexpr double kStayingPerFreed = 4;
// A few that were freed late, as after a stall, say nothing of so many that stay.
constexpr double kNegligibleOneIn = 32;

// Where the longest lives are so many times the usual one, each record is soon broken, as in a stack that wanders.
constexpr double kLongTail = 12;
constexpr double kLongTailMargin = 3;

// The youngest cohorts are joined up to this length.
constexpr double kPeriodsInLife = 256;
constexpr double kLongestJoinedS = 10;

struct Aged {
  double least;  // ticks
  double most;
  Bytes bytes;
};

// Youngest first.
std::vector<Aged> cohorts_of(const layout::Ages& ages, double now) {
  std::vector<Aged> cohorts;
  layout::Cohort::for_each(ages.as_of, layout::Cohort::kLevels, [&](layout::Cohort cohort) {
    const Bytes bytes = ages.live[cohort.place()];
    const double most = now - std::max(cohort.first(), ages.since);
    const double least = std::max(0.0, now - cohort.first() - cohort.width());
    if (bytes > 0 && bytes < kMostInCohort && most > least) cohorts.push_back({least, most, bytes});
  });
  return cohorts;
}

double older_than(const std::vector<Aged>& cohorts, std::uint32_t lifetime_class) {
  const auto age = static_cast<double>(layout::least_lifetime(lifetime_class));
  double bytes = 0;
  for (auto cohort = cohorts.rbegin(); cohort != cohorts.rend() && cohort->most > age; ++cohort)
    bytes += static_cast<double>(cohort->bytes) * std::min(1.0, (cohort->most - age) / (cohort->most - cohort->least));
  return bytes;
}

double median_lifetime(const layout::Ages& ages) {
  double left = std::accumulate(ages.freed.begin(), ages.freed.end(), 0.0) / 2;
  std::uint32_t each = 0;
  while (each + 1 < layout::kLifetimes && left > ages.freed[each]) left -= ages.freed[each++];
  return static_cast<double>(layout::least_lifetime(each + 1));
}

double lifetime_of(const layout::Ages& ages, const std::vector<Aged>& cohorts) {
  std::uint32_t lifetime = layout::kLifetimes;
  while (lifetime > 0 && !(ages.freed[lifetime - 1] > 0)) --lifetime;
  double freed = 0;
  double fatal = 0;  // what was freed from the least age at which too few stay
  double staying = older_than(cohorts, lifetime);
  for (std::uint32_t each = lifetime; each-- > 0;) {
    freed += ages.freed[each];
    if (freed * kStayingPerFreed > staying) fatal = freed;
    staying = older_than(cohorts, each);
    if (fatal * kNegligibleOneIn <= staying) lifetime = each;
  }
  const auto longest = static_cast<double>(layout::least_lifetime(lifetime));
  return longest > kLongTail * median_lifetime(ages) ? kLongTailMargin * longest : longest;
}

}  // namespace

bool Census::may_be_growing() const {
  return rows.size() >= kLeastPeriods && counted_s - lifetime_s - rows.back().to_s < rows.back().to_s - rows[0].from_s;
}

Census take_census(const layout::Ages& ages, const Usage& usage, double origin_s, double now_s) {
  // A block may have been made since the reading began.
  const double now = std::max((now_s - origin_s) / kTickS, ages.as_of + 0.5);
  std::vector<Aged> cohorts = cohorts_of(ages, now);
  const double lifetime = lifetime_of(ages, cohorts);
  Census census{.counted_s = now_s, .lifetime_s = lifetime * kTickS};
  const double shortest_s = std::min((now_s - origin_s) / kPeriodsInLife, kLongestJoinedS);
  std::ranges::reverse(cohorts);
  for (const Aged& cohort : cohorts) {
    census.held += cohort.bytes;
    if (cohort.least < lifetime) continue;
    census.surviving += cohort.bytes;
    const double from_s = origin_s + (now - cohort.most) * kTickS;
    if (census.rows.empty() || from_s - census.rows.back().from_s >= shortest_s)
      census.rows.push_back({usage.stack, usage.kind, now_s, census.lifetime_s, false, from_s});
    census.rows.back().to_s = origin_s + (now - cohort.least) * kTickS;
    census.rows.back().live += cohort.bytes;
  }
  for (Survivors& row : census.rows) {
    const double part = static_cast<double>(row.live) / static_cast<double>(std::max(usage.live, census.held));
    row.live_variance = part * usage.live_variance;
    row.live_blocks = part * usage.live_blocks;
  }
  return census;
}

}  // namespace memtrace::agent
