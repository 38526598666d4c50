// Decides when the readings that cost most are taken: PSS, owners and children. It has no clock of its own.
// Each waits by its own measured cost, so as to take at most 0.1% of a core once the run is no longer young.
#pragma once

#include "share/lib/profile/resident.h"
#include "share/lib/profile/tables.h"

namespace memtrace::agent {

// How many times its own CPU time a reading waits.
double pacing_at(double age_s);

// A page that is copied after a fork adds to no process's RSS, so only PSS shows it. Between two readings of that, the
// page faults that added nothing to RSS stand for copies, at the rate that the last reading found.
class CopyGauge {
 public:
  void record_reading(const Resident& tree);
  [[nodiscard]] Bytes estimate(const Resident& tree) const;
  // How much may have been copied, for all that is known. It is less each time that nothing was.
  [[nodiscard]] Bytes suspected(const Resident& tree) const;

 private:
  double rate_ = 0;
  double doubt_ = 1;
};

class PssPace {
 public:
  // Files, shared memory and copies show only in PSS, so it is due sooner once they have moved.
  [[nodiscard]] bool is_due(double age_s) const { return age_s >= (has_moved_ ? soonest_s_ : next_s_); }
  // The wait stays that of the last reading if `cost_s` is null.
  void record_reading(const Resident& tree, double age_s, std::optional<double> cost_s);
  // `unseen` is how much PSS may have risen by since.
  void follow(const Resident& tree, Bytes unseen);

 private:
  double cost_s_ = 0;
  double next_s_ = 0;
  double soonest_s_ = 0;
  Bytes shared_at_reading_ = 0;
  bool has_moved_ = false;
};

// A child that never allocates is found only by a search, which is slow among many threads. So where the next is far
// off, a new pid on the node brings it forward: less far each time that the pid was not a child's.
class ChildPace {
 public:
  bool is_due(double age_s, std::string (*newest_pid)());
  void record_search(double age_s, double cost_s, bool found_new);

 private:
  double next_s_ = 0;
  double next_look_s_ = 0;
  double pacing_ = 0;  // of searches that are brought forward
  std::string newest_pid_;
};

class OwnerPace {
 public:
  struct Levels {
    Bytes need = 0;
    Bytes files = 0;      // mapped and resident
    Bytes requested = 0;  // touched or not
    Bytes huge_pool = 0;  // in no other figure
  };
  // Ask at every reading.
  bool is_due(const Levels& levels, double age_s);
  void record_reading(const Levels& levels, double age_s, double cost_s);

 private:
  Levels last_;
  Levels high_;  // of those at readings
  Bytes need_at_reading_ = 0;
  Bytes plateau_ = 0;
  double plateau_since_s_ = 0;
  double read_s_ = 0;
  double cost_s_ = 0;
  double cost_below_high_s_ = 0;
  bool is_below_high_ = false;
};

}  // namespace memtrace::agent
