#include "agent/watch/resident_gauge.h"

#include <algorithm>

namespace memtrace::agent {

ResidentGauge::Reading ResidentGauge::take(const proc::MemoryStatus& status,
                                           const std::optional<proc::PageTotals>& pages, Own own) {
  // Both figures come from the one walk: memory freed since `status` was read would otherwise pass for shared.
  // An old kernel's `status` gives all of RSS as anonymous.
  if (pages) pss_less_anonymous_ = pages->pss - (status.anonymous == status.rss ? pages->rss : pages->anonymous);
  if (!pss_less_anonymous_) pss_less_anonymous_ = forked_ ? -status.anonymous : 0;
  const std::int64_t pss = std::clamp<std::int64_t>(status.anonymous + *pss_less_anonymous_, 0, status.rss);

  // PSS has a file's pages as of its last true reading.
  own.anonymous = std::min({own.anonymous, status.anonymous, pss});
  own.file = std::min(pages ? own.file : own_.file, pss - own.anonymous);

  Reading reading{pss, status.rss, pss, own, pss - own.anonymous - own.file};
  if (status.high_water > high_water_) {
    high_water_ = status.high_water;
    // Shared pages may have come or gone around the spike, so the larger share of the two readings is taken off.
    const std::int64_t shared = std::max(status.rss - pss, rss_less_pss_.value_or(0));
    reading.highest_rss = std::max(status.rss, high_water_);
    reading.highest_pss = std::max(pss, high_water_ - shared);
    reading.highest_need =
        std::max(reading.highest_need, reading.highest_pss - std::max(own.anonymous, own_.anonymous) - own.file);
  }
  own_ = own;
  rss_less_pss_ = status.rss - pss;
  return reading;
}

}  // namespace memtrace::agent
