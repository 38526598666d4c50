// Decides when the readings that cost most are taken: PSS, and the breakdown by parts. It has no clock of its own.
// Each waits by its own measured cost, so as to take at most 0.1% of a core once the run is no longer young.
#pragma once

#include "share/lib/profile/resident.h"
#include "share/lib/profile/tables.h"

namespace memtrace::agent {

// How many times its own CPU time a reading waits.
double pacing_at(double age_s);

class PssPace {
 public:
  // Files and shared memory show only in PSS, so it is due sooner once they have moved.
  [[nodiscard]] bool is_due(double age_s) const { return age_s >= (shared_has_moved_ ? soonest_s_ : next_s_); }
  void record_reading(const Resident& tree, double age_s, double cost_s);
  void follow(const Resident& tree);
  void hurry() { next_s_ = soonest_s_ = 0; }

 private:
  double next_s_ = 0;
  double soonest_s_ = 0;
  Bytes shared_at_reading_ = 0;
  bool shared_has_moved_ = false;
};

class BreakdownPace {
 public:
  // Ask at every reading. It is due at a new high, once that has stopped rising or has risen far.
  bool is_due(Bytes pss, double age_s);
  void record_reading(Bytes pss, double cost_s);

 private:
  Bytes last_pss_ = 0;
  Bytes pss_at_reading_ = 0;
  double cost_s_ = 0;
};

}  // namespace memtrace::agent
