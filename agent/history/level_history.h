// Keeps the tables that compare a process's stacks with an earlier moment: its marks, and its recent growth.
#pragma once

#include "agent/history/process_record.h"

namespace memtrace::agent {

struct Level {
  Bytes live = 0;
  double variance = 0;
  bool operator==(const Level&) const = default;
};

class LevelHistory {
 public:
  // `levels` is in the order of the record's usage. False if there is no more room for marks.
  bool add_mark(ProcessRecord& record, Mark mark, const std::vector<Level>& levels);

  // After the record's usage has changed.
  void follow_growth(ProcessRecord& record, double now_s);

 private:
  struct Snapshot {
    double time_s;
    std::vector<Bytes> live;
  };

  std::vector<Level> marked_;
  std::vector<Snapshot> snapshots_;  // the oldest is a minute old, or as old as the process
};

}  // namespace memtrace::agent
