// Follows one process's PSS, which is too costly to read often, from the cheap figures in between.
// Anonymous memory gained or lost since the last true reading is taken to be private.
#pragma once

#include "share/lib/proc/proc.h"

namespace memtrace::agent {

class ResidentGauge {
 public:
  // A forked process starts out sharing all of its pages, and its parent's last reading has counted them.
  explicit ResidentGauge(bool forked = false, std::int64_t earlier_high_water = 0)
      : forked_(forked), high_water_(earlier_high_water) {}

  // What memtrace's runtime holds in the process.
  struct Own {
    std::int64_t anonymous;
    std::int64_t file;
  };

  struct Reading {
    std::int64_t pss;
    // Since the reading before, as the kernel's high-water mark shows them.
    std::int64_t highest_rss;
    std::int64_t highest_pss;
    // How much of `pss` is memtrace's, and the highest PSS without that.
    Own own;
    std::int64_t highest_need;
  };
  Reading take(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages, Own own = {});

 private:
  bool forked_;
  std::int64_t high_water_;
  Own own_{};
  std::optional<std::int64_t> pss_less_anonymous_;
  std::optional<std::int64_t> rss_less_pss_;
};

}  // namespace memtrace::agent
