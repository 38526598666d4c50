// Follows the limits on a rank's memory: keeps them in its record, foresees that one will be reached,
// and tells a death at the hands of the kernel's OOM killer from any other.
#pragma once

#include <deque>
#include <functional>

#include "agent/history/rank_record.h"
#include "share/lib/proc/limits.h"

namespace memtrace::agent {

class LimitWatch {
 public:
  LimitWatch(RankRecord& record, std::int64_t pid, Bytes given) : record_(record), probe_(pid, given) {}

  struct Use {
    double time_s;
    Bytes rank;
    Bytes node;           // of all of the job's ranks there
    Bytes addresses = 0;  // the main process's, which the watch fills in
  };
  // Returns a warning, once, when this rank's growth will reach a limit soon.
  std::optional<std::string> read(const Use& use);

  // After the rank's end is known. `claim` takes the kernel's count of kills before and after, and says whether one
  // of them is not yet another rank's: the launcher kills the others within moments.
  void explain_end(const std::function<bool(std::int64_t before, std::int64_t after)>& claim);

  [[nodiscard]] const proc::LimitProbe& probe() const { return probe_; }

 private:
  void read_limits(const Use& use);
  [[nodiscard]] std::optional<std::string> foresee() const;

  RankRecord& record_;
  proc::LimitProbe probe_;
  std::deque<Use> uses_;            // the last few, a second or more apart
  std::deque<std::int64_t> kills_;  // the oldest is from before any kill that is still under way
  Bytes rank_at_page_cache_ = 0;
  long own_rss_kib_ = 0;
  double next_limits_s_ = 0;
};

}  // namespace memtrace::agent
