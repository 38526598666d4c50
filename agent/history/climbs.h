// The recent past in detail. A stack that begins to reach new heights gets a series that starts there, and so is as
// fine in a job's second day as in its first minute.
#pragma once

#include "agent/history/process_record.h"

namespace memtrace::agent {

class Climbs {
 public:
  // After the record's usage has changed.
  void follow(ProcessRecord& record, double now_s);

 private:
  static constexpr int kBuckets = 128;

  struct Climb {
    double from_s;
    double highest_at_s;
    Bytes base;
    Series levels{kBuckets};
  };

  void list(ProcessRecord& record, double now_s) const;

  std::vector<Bytes> highs_;             // in the order of the record's usage
  std::map<std::size_t, Climb> climbs_;  // by the same index
};

}  // namespace memtrace::agent
