// Watches one process image, from its start or exec to its end, through /proc and its ledger.
#pragma once

#include "agent/history/rank_record.h"
#include "agent/history/stack_history.h"
#include "agent/ledger/ledger_reader.h"
#include "agent/ledger/os_call_reading.h"
#include "agent/watch/resident_gauge.h"
#include "share/lib/proc/proc.h"
#include "share/lib/profile/resident.h"

namespace memtrace::agent {

class ProcessWatch {
 public:
  // A process in another pid namespace is not `visible` in our /proc.
  ProcessWatch(RankRecord& rank, std::int64_t pid, bool visible, double start_s);

  void adopt(LedgerReader ledger);

  // For a process that ran before we came: its memory is a baseline, and its high-water marks are not our peaks.
  void start_from_here();

  // Reads /proc, for the next `read`.
  void look() { status_ = probe_.status(); }

  // Notices the process's end, and then takes its last figures.
  Resident read(double now_s, bool with_pss);

  // Its successor has the pid now, so /proc no longer speaks of it.
  void record_exec(double at_s);

  // Slow: see ProcessProbe::page_totals. `others` is the PSS of the rank's other processes. Returns its own, or 0.
  Bytes read_breakdown(double now_s, Bytes others);
  // The next reading takes its stacks, whatever that costs.
  void hurry() { next_ledger_s_ = 0; }
  void mark(const std::string& name, double now_s);
  // Null if it has none.
  LedgerReader* ledger() { return ledger_ ? &*ledger_ : nullptr; }

  // Warns if most of its memory has no site.
  void report_unattributed() const;

  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] bool is_visible() const { return visible_; }
  [[nodiscard]] Bytes pss() const { return pss_; }
  // Zero but at the reading that took its last figures.
  [[nodiscard]] Bytes private_at_end() const { return private_at_end_; }
  [[nodiscard]] ProcessFacts& facts() const { return record_.facts; }
  [[nodiscard]] const proc::ProcessProbe& probe() const { return probe_; }
  [[nodiscard]] const layout::Header* header() const { return ledger_ ? &ledger_->header() : nullptr; }
  [[nodiscard]] bool is_same_process(const layout::Header& other) const;

 private:
  void read_ledger(double now_s, bool settled);
  void read_stacks(double now_s, bool settled);
  void report_losses();
  Resident take_resident(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages, double now_s);
  Resident take_exit_snapshot(double now_s);

  RankRecord& rank_;
  std::uint32_t id_;
  ProcessRecord& record_;
  bool visible_;
  proc::ProcessProbe probe_;
  proc::ProcessStatus status_;
  Bytes peak_anonymous_ = 0;
  Bytes pss_ = 0;
  Bytes private_at_end_ = 0;
  Bytes earlier_virtual_peak_ = 0;
  bool was_running_ = false;
  bool took_exit_snapshot_ = false;
  LevelHistory levels_;
  OsCallReading os_calls_;
  ResidentGauge gauge_{true};
  StackHistory history_;
  std::optional<LedgerReader> ledger_;
  double ledger_cost_s_ = 0;
  double next_ledger_s_ = 0;
};

}  // namespace memtrace::agent
