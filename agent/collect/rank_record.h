// All that an agent knows of its rank, as the updates that it sends.
#pragma once

#include "agent/collect/gauges.h"
#include "agent/collect/process_record.h"

namespace memtrace {

class RankRecord {
 public:
  RankFacts facts;
  CallTree tree;
  Series tree_pss;
  std::map<std::uint32_t, ProcessRecord> processes;

  RankNotes notes;
  Gauges gauges;  // which go into the notes before each update

  explicit RankRecord(HistoryBudget budget = {}) : tree_pss(budget.buckets), gauges(budget.buckets), budget_(budget) {}
  RankRecord(const RankRecord&) = delete;
  RankRecord& operator=(const RankRecord&) = delete;

  std::uint32_t add_process();

  // Bounds the record: an ended process that was short, or is one too many, is summed with others of its command.
  void retire(std::uint32_t id);

  void warn(const std::string& warning);

  // Everything, or what changed since `mark_sent`.
  [[nodiscard]] wire::Update encode_update(bool whole);
  void mark_sent();

 private:
  HistoryBudget budget_;
  TreeExport exported_{tree};
  RankNotes sent_notes_;
  std::uint32_t next_id_ = 0;
  std::map<std::string, std::uint32_t> sums_;  // by command
  std::size_t kept_whole_ = 0;
  std::vector<std::uint32_t> dropped_;
  std::size_t sent_modules_ = 0;
  std::size_t sent_frames_ = 1;
};

}  // namespace memtrace
