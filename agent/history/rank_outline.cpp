#include "agent/history/rank_outline.h"

namespace memtrace::agent {

wire::Update encode_outline(const RankRecord& record) {
  constexpr int kOutlineBuckets = 8;
  RankRecord outline;
  outline.facts = record.facts;
  outline.facts.outlined_pid = record.processes.at(record.facts.main_process).facts.pid;
  outline.tree_pss = record.tree_pss.in_buckets(kOutlineBuckets);
  outline.tables.pauses = record.tables.pauses;
  outline.tables.gaps = record.tables.gaps;
  outline.tables.dangers = record.tables.dangers;
  return outline.encode_update(true);
}

}  // namespace memtrace::agent
