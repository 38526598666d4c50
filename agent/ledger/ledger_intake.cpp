#include "agent/ledger/ledger_intake.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/ledger/device_reading.h"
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

// A ledger with many stacks waits this many times the cost of reading it.
constexpr double kLedgerPacing = 2000;
// But a young run waits less, as a long gap near its end would pass for growth that has stopped.
constexpr double kHurriedLedgerPacing = 20;
constexpr double kLeastReadingsInRun = 20;

}  // namespace

void LedgerIntake::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger_.emplace(std::move(ledger)).header();
  facts().has_ledger = true;
  facts().pid = header.pid;
  facts().parent_pid = header.parent_pid;
  facts().command = text_in(header.command);
}

void LedgerIntake::mark(const std::string& name, double now_s) {
  read(now_s, Reading::settled);
  std::vector<Level> levels;
  levels.reserve(record_.usage.size());
  for (const Usage& usage : record_.usage) levels.push_back({usage.live, usage.live_variance});
  if (!levels_.add_mark(record_, {name, now_s}, levels)) rank_.warn("there was no room for more marks");
}

void LedgerIntake::read_stacks(double now_s, bool settled) {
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
    facts().peaks[kind] = {total.peak, std::clamp<double>(seconds(total.peak_at_ns), facts().start_s, now_s)};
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

void LedgerIntake::report_losses() {
  for (std::size_t loss = 0; loss < layout::kLosses; ++loss) {
    if (header()->losses[loss] != 0) rank_.warn(fmt::format("{} {}", facts().command, kLossWarnings[loss]));
  }
}

}  // namespace memtrace::agent
