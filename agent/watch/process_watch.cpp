#include "agent/watch/process_watch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/layout/engines.h"
#include "share/lib/proc/executable.h"
#include "share/lib/proc/load.h"

namespace memtrace::agent {
namespace {

constexpr Bytes kNotableBytes = 32 << 20;
constexpr Bytes kSmallestChunk = 32;
// Two of these are within the shortest run that is judged for leaks.
constexpr double kRuntimeCheckS = 1.25;

}  // namespace

ProcessWatch::ProcessWatch(RankRecord& rank, std::int64_t pid, bool visible, double start_s)
    : rank_(rank),
      id_(rank.add_process()),
      record_(rank.processes.at(id_)),
      visible_(visible),
      probe_(visible ? proc::ProcessProbe(pid) : proc::ProcessProbe()),
      intake_(rank, record_) {
  facts().pid = pid;
  facts().start_s = facts().end_s = start_s;
}

void ProcessWatch::adopt(LedgerReader ledger) {
  intake_.adopt(std::move(ledger));
  if (header()->forked == 0 && !std::exchange(was_running_, false)) {
    // What was read before may have been of the image that this one replaced.
    gauge_ = ResidentGauge(false);
    peak_anonymous_ = peak_need_ = 0;
    facts().peak_rss = facts().peak_pss = facts().peak_swap = facts().peak_virtual = std::nullopt;
  }
  look();
}

void ProcessWatch::start_from_here() {
  look();
  if (!status_.memory) return;
  was_running_ = true;
  gauge_ = ResidentGauge(false, status_.memory->high_water);
  earlier_virtual_peak_ = status_.memory->virtual_peak;
  facts().baseline = status_.memory->anonymous;
}

bool ProcessWatch::is_same_process(const layout::Header& other, std::optional<std::int64_t> outer_pid) const {
  if (header() != nullptr) return other.pid == header()->pid && other.pid_namespace == header()->pid_namespace;
  return outer_pid == facts().pid;
}

Resident ProcessWatch::read(double now_s, const std::optional<proc::PageTotals>& pages, bool follows_faults) {
  const bool gone = visible_ && !status_.alive;
  intake_.read(now_s, gone ? LedgerIntake::Reading::settled : LedgerIntake::Reading::paced);
  facts().end_s = now_s;
  if (!facts().has_ledger && !status_.name.empty()) {
    facts().command = status_.name;
    facts().parent_pid = status_.parent;
  }
  pss_ = private_at_end_ = 0;
  if (!follows_faults) faults_and_rss_.reset();
  if (status_.memory) {
    Resident resident = take_resident(*status_.memory, pages, now_s);
    if (follows_faults) resident.faulted = count_faults(*status_.memory, pages.has_value());
    return resident;
  }
  if (header() == nullptr || header()->exit_snapshot.exited == 0) {
    if (gone) facts().end = {EndKind::lost, std::nullopt};
    return {};
  }
  if (gone || !visible_) facts().end = {EndKind::exit, header()->exit_snapshot.status};
  // Not only once it is gone: while the kernel takes its memory back, it lives on and shows none.
  return std::exchange(took_exit_snapshot_, true) ? Resident{} : take_exit_snapshot(now_s);
}

Bytes ProcessWatch::count_faults(const proc::MemoryStatus& status, bool is_true_reading) {
  const Bytes faults = proc::parse_stat(probe_.read("stat")).value_or(proc::ProcessStat()).minor_faults * getpagesize();
  const auto before = std::exchange(faults_and_rss_, std::pair(faults, status.rss));
  faulted_ =
      !before ? 0
              : std::max<Bytes>(0, faulted_ + faults - before->first - std::max<Bytes>(0, status.rss - before->second));
  return is_true_reading ? std::exchange(faulted_, 0) : faulted_;
}

void ProcessWatch::record_exec(double at_s) {
  const double end_s = std::max<double>(facts().end_s, at_s);
  intake_.read(end_s, LedgerIntake::Reading::settled);
  record_.end_by_exec(end_s);
}

void ProcessWatch::check_for_runtime(double now_s, const std::function<bool()>& has_container) {
  if (!status_.memory) return;
  RuntimeCheck& check = runtime_check_;
  if (status_.name != check.name) check = {status_.name, now_s, now_s + kRuntimeCheckS, false};
  if (now_s < check.due_s || (layout::kEngineProcesses.contains(check.name) && has_container())) return;
  const std::string maps = probe_.read("maps");
  const auto has = [&](std::string_view name) { return maps.find(name) != std::string::npos; };
  // Without glibc it stands aside.
  const bool has_runtime = has("/libmemtrace") && (has("/libc.so.6") || has("/libc-2."));
  const bool lost_ledger = facts().has_ledger && !has(layout::kLedgerSuffix);  // in an exec, and it made no new one
  const bool is_absent = !maps.empty() && (!has_runtime || lost_ledger);
  // Twice, since one look may fall between an exec and the loader's work.
  if (is_absent && check.was_absent) {
    rank_.record_gap(GapKind::no_runtime, check.name, check.since_s, {},
                     proc::obstacle_of(facts().pid).value_or(has_runtime ? Obstacle::no_folder : Obstacle::no_preload));
  }
  check.due_s = is_absent && !check.was_absent ? now_s + kRuntimeCheckS : INFINITY;
  check.was_absent = is_absent;
}

void ProcessWatch::report_unattributed() const {
  if (header() == nullptr || header()->forked != 0) return;
  if (!rank_.tables.pauses.empty() || header()->drivers != 0) return;  // a driver maps much of its own
  Bytes explained = facts().own_bytes + facts().baseline;
  for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::mapped}) explained += facts().peaks[index_of(kind)].bytes;
  for (const Owner& owner : rank_.tables.owners) {
    const OwnerKind kind = owner.owner;
    if (kind == OwnerKind::static_data || kind == OwnerKind::thread_stacks || kind == OwnerKind::allocator)
      explained += owner.at_peak;
  }
  for (const Usage& usage : record_.usage)
    explained +=
        usage.kind == MemoryKind::heap ? static_cast<Bytes>(std::min(usage.live_blocks, 1e12)) * kSmallestChunk : 0;
  if (peak_anonymous_ - explained < std::max(kNotableBytes, explained)) return;
  rank_.warn(
      fmt::format("most of the resident memory of {} is unattributed: it is not from malloc or mmap, but from brk "
                  "or raw system calls, as an allocator of its own would make",
                  facts().command));
}

Resident ProcessWatch::take_resident(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages,
                                     double now_s) {
  const layout::OwnMemory held = ledger() != nullptr ? ledger()->own_memory() : layout::OwnMemory{};
  const ResidentGauge::Reading reading = gauge_.take(status, pages, {held.tables + held.unwinding, held.file});
  peak_anonymous_ = std::max(peak_anonymous_, status.anonymous);
  const auto observe = [&](Subject subject, std::optional<Bytes>& peak, Bytes highest, Bytes current) {
    Series& series = record_.series_of({subject});
    series.observe(now_s - rank_.facts.start_s, highest);
    series.observe(now_s - rank_.facts.start_s, current);
    peak = std::max(peak.value_or(0), highest);
  };
  observe(Subject::rss, facts().peak_rss, reading.highest_rss, status.rss);
  observe(Subject::pss, facts().peak_pss, reading.highest_pss, reading.pss);
  observe(Subject::swap, facts().peak_swap, status.swap, status.swap);
  observe(Subject::virtual_size, facts().peak_virtual, status.virtual_size, status.virtual_size);
  record_.series_of({Subject::anonymous}).observe(now_s - rank_.facts.start_s, status.anonymous + status.swap);
  if (status.virtual_peak > earlier_virtual_peak_)
    facts().peak_virtual = std::max(*facts().peak_virtual, status.virtual_peak);
  pss_ = reading.highest_need;
  peak_need_ = std::max(peak_need_, pss_);
  const Bytes own = reading.own.anonymous + reading.own.file;
  return {.pss = reading.need,
          .own = own,
          .rss = status.rss,
          .spike = reading.highest_need - reading.need,
          .shared_pss = reading.shared,
          .shared_rss = std::max<Bytes>(0, status.rss - status.anonymous - held.file),
          .segment_pss = reading.segments,
          .segment_rss = std::max<Bytes>(0, status.segments - held.file),
          .file_rss = status.files,
          .page_tables = status.page_tables,
          .shared_anonymous = reading.shared_anonymous,
          .unforeseen = reading.unforeseen};
}

Resident ProcessWatch::take_exit_snapshot(double now_s) {
  const layout::ExitSnapshot& snapshot = header()->exit_snapshot;
  const proc::ProcessStatus status = proc::parse_status(text_in(snapshot.proc_status));
  if (!status.memory) return {};
  const auto pages = proc::parse_page_totals(text_in(snapshot.smaps_rollup));
  const Resident last = take_resident(*status.memory, pages, now_s);
  // Its share of the shared pages has already passed to those that live on.
  private_at_end_ = pages ? std::max<Bytes>(1, std::min(pages->unshared - last.own, last.pss)) : last.pss;
  return {.spike = private_at_end_ + last.spike};
}

}  // namespace memtrace::agent
