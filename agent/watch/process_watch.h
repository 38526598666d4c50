// Watches one process image, from its start or exec to its end, through /proc and its ledger.
#pragma once

#include <cmath>

#include "agent/ledger/ledger_intake.h"
#include "agent/watch/resident_gauge.h"
#include "share/lib/proc/proc.h"
#include "share/lib/profile/resident.h"

namespace memtrace::agent {

class ProcessWatch {
 public:
  // A process in another pid namespace is not `visible` unless its pid in ours has been found.
  ProcessWatch(RankRecord& rank, std::int64_t pid, bool visible, double start_s);

  void adopt(LedgerReader ledger);

  // For a process that ran before we came: its memory is a baseline, and its high-water marks are not our peaks.
  void start_from_here();

  // Reads /proc, for the next `read`.
  void look() { status_ = probe_.status(); }

  // Notices the process's end, and then takes its last figures. `pages` is a true reading, if there is one.
  // Faults are followed only while the rank has forks that share much.
  Resident read(double now_s, const std::optional<proc::PageTotals>& pages, bool follows_faults);

  // Its successor has the pid now, so /proc no longer speaks of it.
  void record_exec(double at_s);

  // Takes all that its ledger has now.
  void settle_ledger(double now_s) { intake_.read(now_s, LedgerIntake::Reading::settled); }
  // The next reading takes its stacks, whatever that costs.
  void hurry() { intake_.hurry(); }
  void mark(const std::string& name, double now_s) { intake_.mark(name, now_s); }
  // Null if it has none.
  LedgerReader* ledger() { return intake_.ledger(); }

  // Records a gap if it runs an image that the runtime is not in, as after an exec of a static program.
  // A container's engine is not meant to have it.
  void check_for_runtime(double now_s, const std::function<bool()>& has_container);

  // Warns if most of its memory has no site.
  void report_unattributed() const;

  [[nodiscard]] ProcessId id() const { return id_; }
  [[nodiscard]] bool is_visible() const { return visible_; }
  // These two leave out what memtrace holds in the process.
  [[nodiscard]] Bytes pss() const { return pss_; }
  [[nodiscard]] Bytes peak_need() const { return peak_need_; }
  // Zero but at the reading that took its last figures.
  [[nodiscard]] Bytes private_at_end() const { return private_at_end_; }
  [[nodiscard]] ProcessFacts& facts() const { return record_.facts; }
  [[nodiscard]] ProcessRecord& record() const { return record_; }
  [[nodiscard]] const proc::ProcessStatus& status() const { return status_; }
  // Its record's table also has what was carried forward from these.
  std::vector<Residency>& measured_residency() { return measured_residency_; }
  ResidentGauge& gauge() { return gauge_; }
  [[nodiscard]] const proc::ProcessProbe& probe() const { return probe_; }
  [[nodiscard]] const layout::Header* header() const { return intake_.header(); }
  [[nodiscard]] bool is_same_process(const layout::Header& other, std::optional<std::int64_t> outer_pid) const;

 private:
  Resident take_resident(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages, double now_s);
  Bytes count_faults(const proc::MemoryStatus& status, bool is_true_reading);
  Resident take_exit_snapshot(double now_s);

  RankRecord& rank_;
  ProcessId id_;
  ProcessRecord& record_;
  bool visible_;
  proc::ProcessProbe probe_;
  proc::ProcessStatus status_;
  Bytes peak_anonymous_ = 0;
  Bytes pss_ = 0;
  Bytes peak_need_ = 0;
  Bytes private_at_end_ = 0;
  Bytes earlier_virtual_peak_ = 0;
  std::optional<std::pair<Bytes, Bytes>> faults_and_rss_;  // at the last reading
  Bytes faulted_ = 0;
  std::vector<Residency> measured_residency_;
  bool was_running_ = false;
  bool took_exit_snapshot_ = false;
  struct RuntimeCheck {
    std::string name;  // of the image
    double since_s = 0;
    double due_s = INFINITY;
    bool was_absent = false;
  };
  RuntimeCheck runtime_check_;
  ResidentGauge gauge_{true};
  LedgerIntake intake_;
};

}  // namespace memtrace::agent
