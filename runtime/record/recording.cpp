#include "runtime/record/recording.h"

#include "runtime/bind/loaded_modules.h"

namespace memtrace::runtime {

constinit thread_local ThreadState this_thread;
constinit Filters filters;
constinit std::atomic<Process*> the_process;
constinit layout::RecordingSettings orders{};
constinit Unwinder unwinder;
constinit Python python;

namespace {

constexpr std::size_t kFewBlocks = (1U << FreeFilter::kFirstBits) / 32;

using Calls = std::array<Call, layout::kMaxStackDepth + 1 + std::tuple_size_v<Python::Buffer>>;

// Each group of Python frames goes just inside the native frame that runs it. A build of Python may have moved part of
// that function elsewhere; then groups are left over, and go outermost.
std::span<const Call> weave(const RawStack& stack, Calls& calls) {
  std::size_t used = 0;
  auto script = stack.script.begin();
  const auto add_group = [&] {
    for (bool ended = false; !ended && script != stack.script.end(); ++script) {
      calls[used] = Python::call_of(*script);
      used += calls[used].address != 0 ? 1 : 0;
      ended = script->ends_group != 0;
    }
  };
  LoadedModule module;
  for (void* const returns_to : stack.addresses) {
    const auto address = reinterpret_cast<std::uintptr_t>(returns_to);
    if (python.evaluates_at(address)) add_group();
    if (module.segment_at(address - 1) == nullptr) module = module_at(address - 1);
    calls[used++] = {.module = module, .address = address};
  }
  while (script != stack.script.end()) add_group();
  return std::span(calls).first(used);
}

}  // namespace

std::uint64_t fresh_seed() {
  return kernel::clock_ns() ^ reinterpret_cast<std::uintptr_t>(&this_thread) << 16 ^ std::uint64_t{1} * getpid() << 40;
}

void review_budget(Process& process, Ledger& ledger, std::int64_t now_ns) {
  if (!process.budget.review_due(now_ns)) return;
  const auto verdict = process.budget.review(now_ns, kernel::clock_ns(CLOCK_PROCESS_CPUTIME_ID), ledger.interval());
  ledger.set_interval(verdict.interval);
  if (verdict.thin && ledger.block_count() > kFewBlocks * 2) {
    ledger.thin_blocks(std::max(kFewBlocks, ledger.block_count() / 4));
    process.budget.charge_recording(kernel::clock_ns() - now_ns);
  }
  ledger.header().own_ns = process.budget.spent_ns();
}

[[gnu::noinline]] std::optional<StackId> add_stack(Process& process, const RawStack& stack, MemoryKind kind,
                                                   std::optional<Lock>& lock) {
  lock.reset();  // an old glibc takes the loader's lock to find a module
  Calls room;
  const std::span<const Call> calls = weave(stack, room);
  lock.emplace(process);
  Ledger* ledger = process.ledger;
  return ledger == nullptr ? std::nullopt : std::optional(ledger->add_stack(stack, kind, calls));
}

}  // namespace memtrace::runtime
