#include "agent/ledger/os_call_reading.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr double kOsCallPeriodS = 0.25;
constexpr std::size_t kSlowestKept = 256;

}  // namespace

void OsCallReading::read(const LedgerReader& ledger, ProcessTables& tables, double now_s, bool settled) {
  const layout::Header& header = ledger.header();
  if (!settled && now_s < next_s_) return;
  const auto slow = ledger.pages_at<layout::SlowCalls>(header.slow_calls_offset);
  if (!slow) return;
  next_s_ = now_s + kOsCallPeriodS;

  tables.os_calls.clear();
  for (const auto& thread : ledger.records_of<layout::ThreadCalls>()) {
    for (std::size_t call = 0; call < layout::kOsCalls; ++call) {
      const auto [count, total_ns, least_ns, greatest_ns] = thread.calls[call];
      if (count > 0)
        tables.os_calls.push_back({thread.thread, layout::kOsCallNames[call], count, seconds(total_ns),
                                   seconds(least_ns), seconds(greatest_ns)});
    }
  }

  const std::uint64_t fresh =
      std::min<std::uint64_t>(slow->count - std::exchange(slow_calls_read_, slow->count), slow->ring.size());
  for (std::uint64_t back = fresh; back > 0; --back) {
    const layout::SlowCall& call = slow->ring[(slow->count - back) % slow->ring.size()];
    tables.slow_calls.push_back(
        {call.thread, layout::kOsCallNames.at(call.call), seconds(call.began_ns), seconds(call.ns)});
  }
  if (tables.slow_calls.size() <= kSlowestKept) return;
  std::ranges::stable_sort(tables.slow_calls, std::greater(), &SlowCall::seconds);
  tables.slow_calls.resize(kSlowestKept);
}

}  // namespace memtrace::agent
