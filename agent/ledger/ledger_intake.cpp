#include "agent/ledger/ledger_intake.h"

#include <algorithm>

#include "agent/ledger/device_reading.h"
#include "share/lib/os/clock.h"

namespace memtrace::agent {
namespace {

// A ledger with many stacks waits this many times the cost of reading it.
constexpr double kLedgerPacing = 4000;
// But a young run waits less, as a long gap near its end would pass for growth that has stopped.
constexpr double kHurriedLedgerPacing = 20;
constexpr double kLeastReadingsInRun = 20;
// So that the counts of many overwritten ledgers still add up.
constexpr std::uint64_t kMostLosses = std::uint64_t{1} << 40;

}  // namespace

void take_mpi_moments(const layout::Header& header, RankFacts& facts) {
  for (std::size_t moment = 0; moment < layout::kMpiMoments; ++moment) {
    if (header.mpi_ns[moment] != 0) facts.mpi_s[moment] = seconds(header.mpi_ns[moment]);
  }
}

void LedgerIntake::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger_.emplace(std::move(ledger)).header();
  facts().has_ledger = true;
  facts().parent_pid = header.parent_pid;
  facts().command = text_in(header.command);
}

void LedgerIntake::mark(const std::string& name, double now_s) {
  read(now_s, Reading::settled);
  std::vector<Level> levels;
  levels.reserve(record_.usage.size());
  for (const Usage& usage : record_.usage) levels.push_back({usage.live, usage.live_variance});
  keep_mark({name, now_s}, levels);
}

void LedgerIntake::keep_mark(Mark mark, const std::vector<Level>& levels) {
  const Moment time_s = mark.time_s;
  if (!has_room_for_marks(rank_) || !levels_.add_mark(record_, std::move(mark), levels))
    rank_.record_gap(GapKind::unkept_marks, "", time_s, 1);
}

void LedgerIntake::read_stacks(double now_s, bool settled) {
  const double began_s = os::thread_cpu_s();
  if (!ledger_->read(StackRoom(rank_), record_.usage, settled)) return;
  history_.take_levels(record_, rank_.tree, now_s - rank_.facts.start_s,
                       has_room_for_series(rank_, record_) ? StackHistory::Room::ample : StackHistory::Room::crowded);
  ledger_->read_marks(record_.usage.size(),
                      [this](Mark mark, const std::vector<Level>& levels) { keep_mark(std::move(mark), levels); });
  levels_.follow_growth(record_, now_s);
  climbs_.follow(record_, now_s);
  record_.tables.failures = ledger_->failures(record_.usage);
  facts().failures = static_cast<std::int64_t>(ledger_->header().failure_count & INT64_MAX);
  record_.condense();
  // The lesser of two, as a reading that takes in many new stacks says nothing of the next.
  const double latest_s = os::thread_cpu_s() - began_s;
  const double cost_s = std::min(latest_s, std::exchange(stacks_cost_s_, latest_s));
  next_stacks_s_ = now_s + std::clamp((now_s - facts().start_s) / kLeastReadingsInRun, kHurriedLedgerPacing * cost_s,
                                      kLedgerPacing * cost_s);
}

void LedgerIntake::read(double now_s, Reading reading) {
  if (!ledger_) return;
  const bool settled = reading == Reading::settled;
  const double origin_s = rank_.facts.start_s;
  try {
    if (settled || now_s >= next_stacks_s_) {
      const bool is_hurried = settled || next_stacks_s_ == 0;
      read_stacks(now_s, settled);  // first, as it refreshes the header that the others go by
      os_calls_.read(*ledger_, record_.tables, now_s, is_hurried);
      read_devices(*ledger_, record_, now_s);
      ages_.read(*ledger_, record_, now_s, is_hurried);
    }
    regions_.read(*ledger_, record_, now_s, settled);
  } catch (const std::out_of_range&) {
    rank_.record_gap(GapKind::ledger_overwritten, facts().command, known_until_s());
    ledger_.reset();
    return;
  }
  const layout::Header& header = ledger_->header();
  for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
    const layout::Total& total = header.totals[kind];
    if (total.peak <= facts().peaks[kind].bytes) continue;
    facts().peaks[kind] = {total.peak, std::clamp<double>(seconds(total.peak_at_ns), facts().start_s, now_s)};
    record_.series_of({Subject::total, static_cast<MemoryKind>(kind)})
        .observe(facts().peaks[kind].at_s - origin_s, total.peak);
  }
  history_.observe(record_, now_s - origin_s);
  facts().largest_interval = static_cast<std::int64_t>(header.largest_interval);
  facts().sampled_frees = static_cast<std::int64_t>(header.sampled_frees);
  facts().own_bytes = header.own_bytes;
  facts().own_cpu_s = seconds(header.own_ns);
  record_losses();
  last_reading_s_ = now_s;
}

void LedgerIntake::record_losses() {
  for (std::size_t loss = 0; loss < layout::kLosses; ++loss) {
    const std::uint64_t count = std::min<std::uint64_t>(header()->losses[loss], kMostLosses);
    if (count <= losses_[loss]) continue;
    rank_.record_gap(gap_of(static_cast<layout::Loss>(loss)), facts().command, known_until_s(),
                     count - std::exchange(losses_[loss], count));
  }
}

}  // namespace memtrace::agent
