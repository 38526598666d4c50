#include "runtime/record/os_call_timer.h"

#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

void add(layout::CallTimes& times, std::int64_t ns) {
  times.least_ns = times.count == 0 ? ns : std::min(times.least_ns, ns);
  times.greatest_ns = std::max(times.greatest_ns, ns);
  times.total_ns += ns;
  ++times.count;
}

}  // namespace

// It never makes a ledger, since the call may come from a signal handler or the child of a vfork.
std::int64_t begin_os_call() {
  const layout::Header* header = settings.times_os_calls == 0 || this_thread.busy ? nullptr : ledger_header();
  return header == nullptr || header->switches.paused != 0 ? 0 : kernel::clock_ns();
}

void end_os_call(std::size_t call, std::int64_t began_ns) {
  const std::int64_t ns = kernel::clock_ns() - began_ns;
  const layout::Header* header = ledger_header();
  if (header == nullptr) return;
  ThreadState& thread = this_thread;
  const bool has_record = thread.os_calls_since_ns == header->started_ns && thread.os_calls != nullptr;
  if (has_record && thread.os_calls->thread != 0 && ns < layout::kSlowCallNs) [[likely]]
    return add(thread.os_calls->calls[call], ns);
  with_ledger([&](Process&, Ledger& ledger) {
    const std::int64_t since_ns = ledger.header().started_ns;
    if (std::exchange(thread.os_calls_since_ns, since_ns) != since_ns)
      thread.os_calls = ledger.os_calls().add_thread(thread_id());
    if (thread.os_calls != nullptr) add(thread.os_calls->calls[call], ns);
    if (ns >= layout::kSlowCallNs)
      ledger.os_calls().add_slow_call({began_ns, ns, thread_id(), static_cast<std::uint32_t>(call)});
  });
}

}  // namespace memtrace::runtime
