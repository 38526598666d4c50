// A number that is the same for ranks of which the same would be said, on any node: their peaks are of one size class,
// they grow at the same stacks by about as much, and they have met the same failures and end.
#pragma once

#include "agent/history/growth_sign.h"
#include "agent/history/rank_record.h"

namespace memtrace::agent {

struct Likeness {
  std::int64_t whole = 0;
  std::int64_t trouble = 0;  // the part that is of growth and failures. 0 if there is none
  bool operator==(const Likeness&) const = default;
};

class LikenessGauge {
 public:
  // At each reading. Once the rank has ended, only its end still counts: what it frees on the way out is no difference.
  Likeness look(const RankRecord& record, double now_s);

 private:
  std::uint64_t growth_in(const RankRecord& record, double age_s);

  std::map<ProcessId, GrowthSign> signs_;
  GrowthSign::Climb resident_;
  std::uint64_t growth_ = 0;
};

}  // namespace memtrace::agent
