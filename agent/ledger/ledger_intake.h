// Turns one ledger into its process's record. It needs only the file, so the process may be long gone.
#pragma once

#include "agent/history/climbs.h"
#include "agent/history/rank_record.h"
#include "agent/history/stack_history.h"
#include "agent/ledger/age_reading.h"
#include "agent/ledger/ledger_reader.h"
#include "agent/ledger/os_call_reading.h"
#include "agent/ledger/region_reading.h"

namespace memtrace::agent {

void take_mpi_moments(const layout::Header& header, RankFacts& facts);

class LedgerIntake {
 public:
  LedgerIntake(RankRecord& rank, ProcessRecord& record)
      : rank_(rank), record_(record), history_(record.budget.series) {}

  void adopt(LedgerReader ledger);

  // A `paced` reading takes the stacks only as often as their cost allows. A `settled` one takes all that is there.
  // A damaged ledger is dropped, and leaves a gap.
  enum class Reading { paced, settled };
  void read(double now_s, Reading reading);

  // The next reading takes its stacks, whatever that costs.
  void hurry() { next_stacks_s_ = 0; }
  void mark(const std::string& name, double now_s);

  // Null if there is none.
  [[nodiscard]] LedgerReader* ledger() { return ledger_ ? &*ledger_ : nullptr; }
  [[nodiscard]] const layout::Header* header() const { return ledger_ ? &ledger_->header() : nullptr; }

 private:
  [[nodiscard]] ProcessFacts& facts() const { return record_.facts; }
  void read_stacks(double now_s, bool settled);
  void keep_mark(Mark mark, const std::vector<Level>& levels);
  void record_losses();
  [[nodiscard]] Moment known_until_s() const { return last_reading_s_.value_or(facts().start_s); }

  RankRecord& rank_;
  ProcessRecord& record_;
  LevelHistory levels_;
  Climbs climbs_;
  AgeReading ages_;
  OsCallReading os_calls_;
  RegionReading regions_;
  StackHistory history_;
  std::optional<LedgerReader> ledger_;
  std::array<std::uint64_t, layout::kLosses> losses_{};  // that are in the record
  std::optional<Moment> last_reading_s_;
  double stacks_cost_s_ = 0;
  double next_stacks_s_ = 0;
};

}  // namespace memtrace::agent
