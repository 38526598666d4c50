// All that an agent knows of one process, and which of it the aggregator has yet to hear.
#pragma once

#include "agent/history/usage_digest.h"
#include "share/lib/profile/series.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

class ProcessRecord {
 public:
  ProcessFacts facts;
  std::vector<Usage> usage;  // append-only, so that an index names an entry in the stream
  std::map<SeriesKey, Series> series;

  ProcessTables tables;
  protocol::HistoryBudget budget;

  Series& series_of(const SeriesKey& key) { return series.try_emplace(key, budget.buckets).first->second; }
  void drop_series(const SeriesKey& key);

  // After `usage` has changed.
  void condense();

  // Adds an ended process to this one, which then stands for both.
  void absorb(const ProcessRecord& other);

  // Memory that went with an exec, or with one of many short processes, is no leak.
  void forget_live_memory();
  void end_by_exec(Moment at_s);

  [[nodiscard]] bool has_news() const { return facts != sent_facts_; }
  void encode_into(wire::Process& message, bool full_state, TreeExport& frames) const;
  void mark_sent();

 private:
  [[nodiscard]] const std::vector<Usage>& shown() const { return digest_.rows().empty() ? usage : digest_.rows(); }

  UsageDigest digest_;
  ProcessTables sent_tables_;
  std::optional<ProcessFacts> sent_facts_;
  std::vector<std::size_t> sent_usage_;  // a hash of each entry, which is smaller than a copy
  std::vector<SeriesKey> dropped_;
};

}  // namespace memtrace::agent
