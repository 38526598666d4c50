// Watches a rank's whole process tree: finds its processes and their ledgers, and keeps the rank's record.
#pragma once

#include <list>
#include <set>

#include "agent/collect/process_watch.h"
#include "agent/os/files.h"

namespace memtrace {

class RankWatch {
 public:
  RankWatch(const wire::Launch& launch, fs::path folder);

  // Returns the PSS of the whole tree.
  Resident read(double now_s);

  // Of the process that the launcher started.
  [[nodiscard]] bool root_has_ended() const { return root_end_.has_value(); }

  // After the last reading. Without a supervisor's word, the end is as the root's exit hook saw it.
  void finish(const std::optional<wire::ProgramEnded>& ended);

  RankRecord& record() { return record_; }

 private:
  bool adopt_new_ledgers();
  std::uint32_t adopt(LedgerReader ledger);
  void find_children_without_ledgers(double now_s);
  void follow_mpi(const ProcessWatch& watch);
  void retire_ended();
  ProcessWatch& add_watch(std::int64_t pid, bool visible, double start_s);

  const wire::Launch& launch_;
  fs::path folder_;
  RankRecord record_;
  std::list<ProcessWatch> watches_;
  std::map<std::string, std::uint32_t> adopted_;  // the process of each ledger file
  std::set<std::int64_t> unknown_children_;
  std::uint32_t root_ = 0;
  std::optional<End> root_end_;
  bool main_called_mpi_ = false;
  double pss_read_s_ = 0;
  double next_pss_s_ = 0;
  double next_child_search_s_ = 0;
};

}  // namespace memtrace
