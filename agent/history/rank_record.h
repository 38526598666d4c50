// All that an agent knows of its rank, as the updates that it sends.
#pragma once

#include "agent/history/gauges.h"
#include "agent/history/process_record.h"

namespace memtrace::agent {

class RankRecord {
 public:
  bool is_bounded = true;  // see rank_room.h
  RankFacts facts;
  CallTree tree;
  Series tree_pss;
  std::map<ProcessId, ProcessRecord> processes;

  RankTables tables;
  Gauges gauges;  // which go into the tables before each update

  explicit RankRecord(protocol::HistoryBudget budget = {})
      : tree_pss(budget.buckets), gauges(budget.buckets), budget_(budget) {}
  RankRecord(const RankRecord&) = delete;
  RankRecord& operator=(const RankRecord&) = delete;

  [[nodiscard]] const protocol::HistoryBudget& budget() const { return budget_; }

  ProcessId add_process();

  // Bounds the record: an ended process that was short, or is one too many, is summed with others of its command.
  void retire(ProcessId id);

  void warn(const std::string& warning);
  // With its warning. `count` adds to that of an earlier gap of this kind and command.
  void record_gap(GapKind kind, std::string command, Moment from_s, std::optional<std::int64_t> count = {},
                  Obstacle cause = {});

  // Everything, or what changed since `mark_sent`.
  [[nodiscard]] wire::Update encode_update(bool full_state);
  void mark_sent();

 private:
  protocol::HistoryBudget budget_;
  TreeExport exported_{tree};
  RankTables sent_tables_;
  ProcessId next_id_{};
  std::map<std::string, ProcessId> sums_;  // by command
  std::size_t kept_apart_ = 0;
  std::vector<std::uint32_t> dropped_;
  std::size_t sent_modules_ = 0;
  std::size_t sent_frames_ = 1;
};

}  // namespace memtrace::agent
