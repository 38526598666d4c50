#include "agent/collect/process_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/os/clock.h"

namespace memtrace {
namespace {

// In the order of layout::Loss.
constexpr std::array<const char*, layout::kLosses> kLossWarnings{
    "had no room for more call stacks, so some allocations are counted without one. Check the space in /dev/shm, "
    "and ulimit -f, -n and -v",
    "had no memory to record some allocations, so its figures are too low. Check the space in /dev/shm, and "
    "ulimit -f and -v",
    "freed some blocks behind memtrace's back, so its live bytes may be too high",
    "could not load libunwind.so.8, so its stacks have one frame. Install libunwind on every node",
};

constexpr Bytes kNotableBytes = 32 << 20;
// A ledger with many stacks waits this many times the cost of reading it.
constexpr double kLedgerPacing = 200;

double seconds(std::int64_t ns) { return static_cast<double>(ns) * 1e-9; }

}  // namespace

ProcessWatch::ProcessWatch(RankRecord& rank, std::int64_t pid, bool visible, double start_s, std::size_t series_budget)
    : rank_(rank),
      id_(rank.add_process()),
      record_(rank.processes.at(id_)),
      visible_(visible),
      probe_(visible ? ProcessProbe(pid) : ProcessProbe()),
      history_(series_budget) {
  facts().pid = pid;
  facts().start_s = facts().end_s = start_s;
}

void ProcessWatch::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger.header();
  facts().has_ledger = true;
  facts().parent_pid = header.parent_pid;
  facts().command = text_in(header.command);
  if (header.forked == 0) {
    // What was read before may have been of the image that this one replaced.
    gauge_ = ResidentGauge(false);
    peak_anonymous_ = 0;
    facts().peak_rss = facts().peak_pss = facts().peak_swap = facts().peak_virtual = std::nullopt;
  }
  ledger_ = std::move(ledger);
  look();
}

bool ProcessWatch::is_same_process(const layout::Header& other) const {
  if (other.pid != facts().pid) return false;
  return header() != nullptr ? other.pid_namespace == header()->pid_namespace
                             : other.pid_namespace == own_pid_namespace();
}

Resident ProcessWatch::read(double now_s, bool with_pss) {
  const bool gone = visible_ && !status_.alive;
  read_ledger(now_s, gone);
  facts().end_s = now_s;
  if (!facts().has_ledger && !status_.name.empty()) {
    facts().command = status_.name;
    facts().parent_pid = status_.parent;
  }
  if (gone || (!visible_ && ledger_ && header()->last_words.exited != 0)) return take_last_words(now_s);
  return status_.memory ? take_resident(*status_.memory, with_pss ? probe_.pss() : std::nullopt, now_s) : Resident{};
}

void ProcessWatch::note_exec(double at_s) {
  facts().end_s = std::max(facts().end_s, at_s);
  read_ledger(facts().end_s, true);
  record_.forget_live_memory();
  facts().end = {EndKind::exec, std::nullopt};
}

void ProcessWatch::read_stacks(double now_s, bool settled) {
  const double began_s = thread_cpu_s();
  if (!ledger_->read(rank_.tree, record_.usage, settled)) return;
  history_.take_levels(record_, rank_.tree, now_s - rank_.facts.start_s);
  // The lesser of two, as a reading that takes in many new stacks says nothing of the next.
  const double cost_s = thread_cpu_s() - began_s;
  next_ledger_s_ = now_s + kLedgerPacing * std::min(cost_s, std::exchange(ledger_cost_s_, cost_s));
}

void ProcessWatch::read_ledger(double now_s, bool settled) {
  if (!ledger_) return;
  const double origin_s = rank_.facts.start_s;
  try {
    if (settled || now_s >= next_ledger_s_) read_stacks(now_s, settled);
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
    record_.series[{Subject::total, static_cast<MemoryKind>(kind)}].observe(facts().peaks[kind].at_s - origin_s,
                                                                            total.peak);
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
  Bytes explained = facts().own_bytes;
  for (const Peak& peak : facts().peaks) explained += peak.bytes;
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

Resident ProcessWatch::take_resident(const MemoryStatus& status, std::optional<Bytes> pss, double now_s) {
  const ResidentGauge::Reading reading = gauge_.take(status, pss);
  peak_anonymous_ = std::max(peak_anonymous_, status.anonymous);
  const auto observe = [&](Subject subject, std::optional<Bytes>& peak, Bytes highest, Bytes current) {
    Series& series = record_.series[{subject}];
    series.observe(now_s - rank_.facts.start_s, highest);
    series.observe(now_s - rank_.facts.start_s, current);
    peak = std::max(peak.value_or(0), highest);
  };
  observe(Subject::rss, facts().peak_rss, reading.highest_rss, status.rss);
  observe(Subject::pss, facts().peak_pss, reading.highest_pss, reading.pss);
  observe(Subject::swap, facts().peak_swap, status.swap, status.swap);
  observe(Subject::virtual_size, facts().peak_virtual, status.virtual_size, status.virtual_size);
  facts().peak_virtual = std::max(*facts().peak_virtual, status.virtual_peak);
  return {.pss = reading.pss,
          .spike = reading.highest_pss - reading.pss,
          .shared_pss = std::max<Bytes>(0, reading.pss - status.anonymous),
          .shared_rss = status.rss - status.anonymous};
}

Resident ProcessWatch::take_last_words(double now_s) {
  facts().end = {EndKind::lost, std::nullopt};
  if (!ledger_ || header()->last_words.exited == 0) return {};
  const layout::LastWords& words = header()->last_words;
  facts().end = {EndKind::exit, words.status};
  const ProcessStatus status = parse_status(text_in(words.proc_status));
  if (!status.memory) return {};
  const Resident last = take_resident(*status.memory, parse_pss(text_in(words.smaps_rollup)), now_s);
  // Its share of the shared pages has already passed to those that live on.
  return {.spike = parse_private(text_in(words.smaps_rollup)).value_or(last.pss) + last.spike};
}

}  // namespace memtrace
