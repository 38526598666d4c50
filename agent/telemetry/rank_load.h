// The CPU, memory and I/O of a rank's processes together, for --host-sys.
#pragma once

#include <set>

#include "agent/watch/rank_watch.h"

namespace memtrace::agent {

class RankLoad {
 public:
  RankLoad(const wire::Launch& launch, RankWatch& watch);

  void read(double now_s);
  // Adds what was done after the last reading, from the program's exit snapshot.
  void finish(double now_s);

 private:
  struct Files {
    os::Descriptor stat;
    os::Descriptor io;
    clockid_t clock = 0;
  };
  // A process's counters take in those of each child that it has waited for.
  struct Totals {
    double cpu_s = 0;
    std::array<double, 4> io{};
    void add_io(std::string_view text);
  };

  void take(const Totals& totals, double now_s);
  void find_cores(double now_s);

  const wire::Settings& settings_;
  RankWatch& watch_;
  Gauges& gauges_;
  std::map<std::int64_t, Files> files_;
  Totals highest_;  // a sum dips while a child passes from its own counters to its parent's
  std::set<std::int64_t> cores_;
  double next_cores_s_ = 0;
};

}  // namespace memtrace::agent
