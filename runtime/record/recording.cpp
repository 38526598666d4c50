#include "runtime/record/recording.h"

namespace memtrace::runtime {

constinit thread_local ThreadState this_thread;
constinit Filters filters;
constinit std::atomic<Process*> the_process;
constinit layout::RecordingSettings settings{};

namespace {

constexpr std::size_t kFewBlocks = (1U << FreeFilter::kFirstBits) / 32;
constexpr double kRoomForCredit = 0.5;
constexpr std::int64_t kHotForNs = 250'000'000;

}  // namespace

std::uint64_t fresh_seed() {
  return kernel::clock_ns() ^ reinterpret_cast<std::uintptr_t>(&this_thread) << 16 ^ std::uint64_t{1} * getpid() << 40;
}

void review_budget(Process& process, Ledger& ledger, std::int64_t now_ns) {
  if (!process.budget.review_due(now_ns)) return;
  if (ledger.stacks_fullness() > kRoomForCredit) process.budget.forfeit_credit();
  const auto verdict = process.budget.review(now_ns, kernel::clock_ns(CLOCK_PROCESS_CPUTIME_ID), ledger.interval());
  ledger.set_interval(verdict.interval);
  if (verdict.thin && ledger.block_count() > kFewBlocks * 2) {
    ledger.thin_blocks(std::max(kFewBlocks, ledger.block_count() / 4));
    process.budget.charge_recording(kernel::clock_ns() - now_ns);
  }
  // A site that is still hot opens again at once.
  if (now_ns - process.hot_sites_closed_ns > kHotForNs) {
    process.hot_sites_closed_ns = now_ns;
    ledger.close_hot_sites();
  }
  ledger.header().own_ns = process.budget.spent_ns();
}

[[gnu::noinline]] std::optional<StackId> add_stack(Process& process, const RawStack& whole, MemoryKind kind,
                                                   const Claim& claim, std::optional<Lock>& lock) {
  if (!process.ledger.load()->has_roots()) return std::nullopt;
  const RawStack stack = process.ledger.load()->to_keep(whole, kind, claim);
  if (const auto known = process.ledger.load()->find_stack(stack.key(kind))) return known;
  lock.reset();  // an old glibc takes the loader's lock to find a module
  unwind::Calls room;
  const std::span<const Call> calls = unwind::calls_of(stack, room);
  lock.emplace(process);
  Ledger* ledger = process.ledger;
  if (ledger == nullptr || !ledger->has_roots()) return std::nullopt;
  layout::Header& header = ledger->header();
  // A forked child shares most of the unwinder's pages, and its parent counts them.
  if (header.forked == 0) header.own_now.unwinding = static_cast<std::int64_t>(unwind::unwinder.bytes());
  return ledger->add_stack(stack, kind, calls);
}

}  // namespace memtrace::runtime
