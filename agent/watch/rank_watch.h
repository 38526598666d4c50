// Watches a rank's whole process tree: finds its processes and their ledgers, and keeps the rank's record.
#pragma once

#include <list>
#include <set>

#include "agent/watch/missing_runtime.h"
#include "agent/watch/owner_reading.h"
#include "agent/watch/rank_switches.h"
#include "agent/watch/reading_pace.h"

namespace memtrace::agent {

class RankWatch {
 public:
  RankWatch(const wire::Launch& launch, fs::path folder);

  // Returns what the whole tree needs. A `quick` reading walks no pages, which can take seconds on a busy node.
  // A `whole` one reads the owners of all pages, due or not.
  enum class Depth : std::uint8_t { paced, quick, whole };
  Resident read(double now_s, Depth depth = Depth::paced);

  // The last reading that found another RSS, a new peak of any kind of memory, or a pause beginning or ending.
  [[nodiscard]] double moved_s() const { return moved_s_; }

  // Of the process that the launcher started.
  [[nodiscard]] bool root_has_ended() const { return root_end_.has_value(); }

  // After the last reading. Without a supervisor's word, the end is as the root's exit hook saw it.
  // A process that still runs is detached, and told to record no more.
  void finish(const std::optional<wire::ProgramEnded>& ended);

  void set_paused(bool paused);
  [[nodiscard]] bool is_paused() const { return switches_.is_paused(); }
  void mark(const std::string& name, double now_s);
  // The next reading takes every stack, whatever that costs.
  void hurry();

  [[nodiscard]] std::int64_t main_pid() const { return record_.processes.at(record_.facts.main_process).facts.pid; }

  // Of the processes that run, and are in our /proc.
  [[nodiscard]] std::vector<std::int64_t> pids() const;
  // A bit for each driver that any process has used.
  [[nodiscard]] std::uint32_t drivers() const { return drivers_; }
  // Null unless the process that the launcher started has left them.
  [[nodiscard]] const std::optional<layout::ExitSnapshot>& exit_snapshot() const { return exit_snapshot_; }

  RankRecord& record() { return record_; }

  // Of the processes that ran at the last reading.
  std::list<ProcessWatch>& watches() { return watches_; }
  // Null or empty if it is none of those.
  ProcessWatch* watch_of(ProcessId id);
  [[nodiscard]] fs::path ledger_path(ProcessId id) const;

 private:
  bool adopt_new_ledgers();
  ProcessId adopt(LedgerReader ledger);
  void find_children_without_ledgers(double now_s);
  void follow_mpi(const ProcessWatch& watch);
  void follow_container(const ProcessWatch& watch);
  void follow_moves(const Resident& tree, double now_s);
  void retire_ended();

  // `pages_of` gives a true reading of each process, or none of any.
  using PagesOf = std::function<std::optional<proc::PageTotals>(ProcessWatch&)>;
  Resident read_processes(double now_s, const PagesOf& pages_of);
  std::optional<proc::PageTotals> read_pss(ProcessWatch& watch);
  void follow_ram_files(double age_s);
  void record_tree_peak(const Resident& tree, double now_s);
  void read_owners(Resident& tree, double now_s);
  [[nodiscard]] RankNow rank_now(const Resident& tree) const;
  [[nodiscard]] OwnerPace::Levels levels_of(const Resident& tree) const;
  [[nodiscard]] std::vector<ProcessWatch*> running();
  ProcessWatch& add_watch(std::int64_t pid, bool visible, double start_s);

  const wire::Launch& launch_;
  fs::path folder_;
  RankRecord record_;
  std::list<ProcessWatch> watches_;
  std::map<std::string, ProcessId> adopted_;  // the process of each ledger file
  std::set<std::int64_t> unknown_children_;
  ProcessId root_{};
  std::optional<End> root_end_;
  std::optional<layout::ExitSnapshot> exit_snapshot_;
  std::uint32_t drivers_ = 0;
  bool main_called_mpi_ = false;
  MissingRuntime missing_;
  RankSwitches switches_;
  PssPace pss_pace_;
  CopyGauge copies_;
  OwnerPace owner_pace_;
  OwnerReader owner_reader_;
  RamFiles ram_files_;
  PeakAccount peak_account_{record_};
  Resident last_;
  Bytes left_by_ended_ = 0;  // shared pages of processes that have ended since PSS was read
  double pss_read_s_ = 0;
  ChildPace child_pace_;
  std::tuple<Bytes, Bytes, bool> unmoved_;
  double moved_s_ = 0;
};

}  // namespace memtrace::agent
