// Works out why a rank's main process has no ledger, from what it runs and from the rank's folder.
#pragma once

#include "agent/history/rank_record.h"

namespace memtrace::agent {

class MissingRuntime {
 public:
  MissingRuntime(const wire::Launch& launch, fs::path folder) : launch_(launch), folder_(std::move(folder)) {}

  // At each reading of the main process, since its file cannot be found once it has ended.
  void look_at(const ProcessFacts& main);

  // After the last reading. Records none if the rank's program had a ledger.
  void record_gap(const ProcessFacts& main, RankRecord& record);

  // Whether the rank has started one.
  bool has_container();

 private:
  const wire::Launch& launch_;
  fs::path folder_;
  std::string looked_at_;
  std::optional<Obstacle> obstacle_;
  bool has_container_ = false;
};

}  // namespace memtrace::agent
