#include "agent/watch/process_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/ledger/device_reading.h"
#include "agent/watch/breakdown.h"
#include "share/lib/os/clock.h"

namespace memtrace::agent {
namespace {

// In the order of layout::Loss.
constexpr std::array<const char*, layout::kLosses> kLossWarnings{
    "had no room for more call stacks, so some allocations are counted without one. Check the space in /dev/shm, "
    "and ulimit -f, -n and -v",
    "had no memory to record some allocations, so its figures are too low. Check the space in /dev/shm, and "
    "ulimit -f and -v",
    "freed some blocks behind memtrace's back, so its live bytes may be too high",
    "had no memory for unwinding, so its stacks have one frame. Check ulimit -v",
    "is a Python whose frames memtrace cannot read, so its stacks are native only. Use CPython 3.11 to 3.14, with its "
    "GIL",
    "made more marks than are kept: 256, and 16 of one name. The later ones are left out",
    "has an allocator linked into its executable, so an attach sees its mappings but not its heap",
    "uses CUDA, but libcupti was not found, so its devices have the driver's totals and no sites. Set CUDA_HOME, or "
    "put CUPTI's folder in LD_LIBRARY_PATH",
    "uses CUDA, but CUPTI refused to start, so its devices have the driver's totals and no sites. Use the CUPTI of a "
    "toolkit that the driver supports",
    "has a CUDA profiler of its own, and CUPTI serves only one. From when that started, its devices have the driver's "
    "totals, and its sites stand still",
    "uses CUDA, but this memtrace was built without CUDA's headers, so its devices have the driver's totals and no "
    "sites. Build it with CUDA_HOME set",
    "has an MPI that is neither Open MPI nor of MPICH's ABI, so MPI objects and MPI_Pcontrol are not followed. All "
    "else is recorded",
};

constexpr Bytes kNotableBytes = 32 << 20;
// A ledger with many stacks waits this many times the cost of reading it.
constexpr double kLedgerPacing = 2000;
// But a young run waits less, as a long gap near its end would pass for growth that has stopped.
constexpr double kHurriedLedgerPacing = 20;
constexpr double kLeastReadingsInRun = 20;

}  // namespace

ProcessWatch::ProcessWatch(RankRecord& rank, std::int64_t pid, bool visible, double start_s)
    : rank_(rank),
      id_(rank.add_process()),
      record_(rank.processes.at(id_)),
      visible_(visible),
      probe_(visible ? proc::ProcessProbe(pid) : proc::ProcessProbe()),
      history_(record_.budget.series) {
  facts().pid = pid;
  facts().start_s = facts().end_s = start_s;
}

void ProcessWatch::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger.header();
  facts().has_ledger = true;
  facts().parent_pid = header.parent_pid;
  facts().command = text_in(header.command);
  if (header.forked == 0 && !std::exchange(was_running_, false)) {
    // What was read before may have been of the image that this one replaced.
    gauge_ = ResidentGauge(false);
    peak_anonymous_ = 0;
    facts().peak_rss = facts().peak_pss = facts().peak_swap = facts().peak_virtual = std::nullopt;
  }
  ledger_ = std::move(ledger);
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

void ProcessWatch::mark(const std::string& name, double now_s) {
  read_ledger(now_s, true);
  std::vector<Level> levels;
  levels.reserve(record_.usage.size());
  for (const Usage& usage : record_.usage) levels.push_back({usage.live, usage.live_variance});
  if (!levels_.add_mark(record_, {name, now_s}, levels)) rank_.warn("there was no room for more marks");
}

Bytes ProcessWatch::read_breakdown(double now_s, Bytes others) {
  const std::vector<proc::Area> areas = proc::parse_areas(probe_.read("smaps"));
  read_ledger(now_s, true);
  LedgerView view;
  if (ledger_) {
    view = {ledger_->large_blocks(record_.usage), 0, 0, facts().own_bytes};
    for (const Usage& usage : record_.usage) {
      if (usage.kind == MemoryKind::heap) view.live_heap += usage.live;
      if (usage.kind == MemoryKind::mapped) view.live_mapped += usage.live;
    }
  }
  const os::Descriptor pagemap = probe_.open("pagemap");
  Parts parts = divide(areas, view,
                       [&](std::uint64_t start, std::uint64_t end) { return proc::resident_in(pagemap, start, end); });
  // It may have ended meanwhile, or let go of what made this its peak.
  const auto after = probe_.status().memory;
  if (areas.empty() || !after || !status_.memory || after->rss < status_.memory->rss / 10 * 9) return 0;
  parts.breakdown.time_s = now_s;
  parts.breakdown.others = others;
  record_.tables.breakdown = {parts.breakdown};
  record_.tables.residency = std::move(parts.residency);
  Bytes pss = 0;
  for (const proc::Area& area : areas) pss += area.pss;
  return pss;
}

bool ProcessWatch::is_same_process(const layout::Header& other) const {
  if (other.pid != facts().pid) return false;
  return header() != nullptr ? other.pid_namespace == header()->pid_namespace
                             : other.pid_namespace == proc::own_pid_namespace();
}

Resident ProcessWatch::read(double now_s, bool with_pss) {
  const bool gone = visible_ && !status_.alive;
  read_ledger(now_s, gone);
  facts().end_s = now_s;
  if (!facts().has_ledger && !status_.name.empty()) {
    facts().command = status_.name;
    facts().parent_pid = status_.parent;
  }
  pss_ = private_at_end_ = 0;
  if (status_.memory) return take_resident(*status_.memory, with_pss ? probe_.page_totals() : std::nullopt, now_s);
  if (!ledger_ || header()->exit_snapshot.exited == 0) {
    if (gone) facts().end = {EndKind::lost, std::nullopt};
    return {};
  }
  if (gone || !visible_) facts().end = {EndKind::exit, header()->exit_snapshot.status};
  // Not only once it is gone: while the kernel takes its memory back, it lives on and shows none.
  return std::exchange(took_exit_snapshot_, true) ? Resident{} : take_exit_snapshot(now_s);
}

void ProcessWatch::record_exec(double at_s) {
  facts().end_s = std::max(facts().end_s, at_s);
  read_ledger(facts().end_s, true);
  record_.forget_live_memory();
  facts().end = {EndKind::exec, std::nullopt};
}

void ProcessWatch::read_stacks(double now_s, bool settled) {
  const double began_s = os::thread_cpu_s();
  if (!ledger_->read(rank_.tree, record_.usage, settled)) return;
  history_.take_levels(record_, rank_.tree, now_s - rank_.facts.start_s);
  ledger_->read_marks(record_.usage.size(), [this](Mark mark, const std::vector<Level>& levels) {
    levels_.add_mark(record_, std::move(mark), levels);
  });
  levels_.follow_growth(record_, now_s);
  record_.tables.failures = ledger_->failures(record_.usage);
  facts().failures = static_cast<std::int64_t>(ledger_->header().failure_count & INT64_MAX);
  record_.condense();
  // The lesser of two, as a reading that takes in many new stacks says nothing of the next.
  const double latest_s = os::thread_cpu_s() - began_s;
  const double cost_s = std::min(latest_s, std::exchange(ledger_cost_s_, latest_s));
  next_ledger_s_ = now_s + std::clamp((now_s - facts().start_s) / kLeastReadingsInRun, kHurriedLedgerPacing * cost_s,
                                      kLedgerPacing * cost_s);
}

void ProcessWatch::read_ledger(double now_s, bool settled) {
  if (!ledger_) return;
  const double origin_s = rank_.facts.start_s;
  try {
    if (settled || now_s >= next_ledger_s_) {
      const bool is_hurried = settled || next_ledger_s_ == 0;
      read_stacks(now_s, settled);  // first, as it refreshes the header that the others go by
      os_calls_.read(*ledger_, record_.tables, now_s, is_hurried);
      read_devices(*ledger_, record_, now_s);
    }
  } catch (const std::out_of_range&) {
    rank_.warn(
        fmt::format("{} overwrote memtrace's records, which stop there. Look for a stray write with "
                    "AddressSanitizer",
                    facts().command));
    ledger_.reset();
    return;
  }
  const layout::Header& header = ledger_->header();
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
    const layout::Total& total = header.totals[kind];
    if (total.peak <= facts().peaks[kind].bytes) continue;
    facts().peaks[kind] = {total.peak, std::clamp(seconds(total.peak_at_ns), facts().start_s, now_s)};
    record_.series_of({Subject::total, static_cast<MemoryKind>(kind)})
        .observe(facts().peaks[kind].at_s - origin_s, total.peak);
  }
  history_.observe(record_, now_s - origin_s);
  facts().largest_interval = static_cast<std::int64_t>(header.largest_interval);
  facts().sampled_frees = static_cast<std::int64_t>(header.sampled_frees);
  facts().own_bytes = header.own_bytes;
  facts().own_cpu_s = seconds(header.own_ns);
  report_losses();
}

void ProcessWatch::report_unattributed() const {
  if (!ledger_ || header()->forked != 0) return;
  Bytes explained = facts().own_bytes + facts().baseline;
  for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::mapped}) explained += facts().peaks[index_of(kind)].bytes;
  if (!rank_.tables.pauses.empty() || header()->drivers != 0) return;  // a driver maps much of its own
  if (peak_anonymous_ - explained < std::max(kNotableBytes, explained)) return;
  rank_.warn(
      fmt::format("most of the resident memory of {} is unattributed: it is not from malloc or mmap, but from an "
                  "allocator of its own, static arrays or thread stacks, or is the overhead of tiny blocks",
                  facts().command));
}

void ProcessWatch::report_losses() {
  for (std::size_t loss = 0; loss < layout::kLosses; ++loss) {
    if (header()->losses[loss] != 0) rank_.warn(fmt::format("{} {}", facts().command, kLossWarnings[loss]));
  }
}

Resident ProcessWatch::take_resident(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages,
                                     double now_s) {
  const ResidentGauge::Reading reading = gauge_.take(status, pages);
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
  pss_ = reading.highest_pss;
  return {.pss = reading.pss,
          .rss = status.rss,
          .spike = reading.highest_pss - reading.pss,
          .shared_pss = std::max<Bytes>(0, reading.pss - status.anonymous),
          .shared_rss = status.rss - status.anonymous};
}

Resident ProcessWatch::take_exit_snapshot(double now_s) {
  const layout::ExitSnapshot& words = header()->exit_snapshot;
  const proc::ProcessStatus status = proc::parse_status(text_in(words.proc_status));
  if (!status.memory) return {};
  const auto pages = proc::parse_page_totals(text_in(words.smaps_rollup));
  const Resident last = take_resident(*status.memory, pages, now_s);
  // Its share of the shared pages has already passed to those that live on.
  private_at_end_ = pages ? pages->unshared : last.pss;
  return {.spike = private_at_end_ + last.spike};
}

}  // namespace memtrace::agent
