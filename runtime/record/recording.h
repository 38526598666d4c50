// This process's ledger with its lock, and the two ways to change it.
#pragma once

#include <atomic>

#include "runtime/record/budget.h"
#include "runtime/record/session.h"
#include "runtime/record/spin_lock.h"

namespace memtrace::runtime {

// All zero is its starting state, and a fork of any kind zeroes it: the child has no ledger, and no lock is held.
struct Process {
  SpinLock lock;
  std::atomic<Ledger*> ledger;
  std::atomic<layout::Header*> header;  // the ledger's, in one word, as a signal handler may fork between two reads
  std::atomic<HotBlocks*> hot;
  std::atomic<Names*> names;
  std::int64_t hot_sites_closed_ns;
  std::atomic<bool> closed;  // or it could not be opened
  std::int32_t pid;
  alignas(Ledger) std::array<std::byte, sizeof(Ledger)> ledger_storage;
  Budget budget;
  unwind::SideStacks side_stacks;
};

#pragma GCC visibility push(hidden)
extern std::atomic<Process*> the_process;
extern layout::RecordingSettings settings;
#pragma GCC visibility pop

class Lock {
 public:
  explicit Lock(Process& process) : lock_(process.lock) {
    this_thread.holds_lock = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    lock_.lock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    lock_.unlock();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_thread.holds_lock = false;
  }

 private:
  SpinLock& lock_;
};

std::uint64_t fresh_seed();

// Null if there is no ledger. A forked child makes its own here, and one that is told to stop closes it.
Ledger* open_ledger();

// The same, and null during a pause.
inline Ledger* recording_ledger() {
  Ledger* ledger = open_ledger();
  const layout::Header* header = ledger_header();
  return header == nullptr || __atomic_load_n(&header->switches.paused, __ATOMIC_RELAXED) != 0 ? nullptr : ledger;
}

// Only once there has been a ledger.
inline std::int32_t thread_id() {
  const std::int32_t pid = the_process.load()->pid;
  if (std::exchange(this_thread.id_for_pid, pid) != pid)
    this_thread.id = static_cast<std::int32_t>(syscall(SYS_gettid));
  return this_thread.id;
}

// Changes the ledger, if there is one, unless the handler of a fault has interrupted such a change.
template <typename Change>
[[gnu::always_inline]] inline void with_ledger(Change change) {
  Process* process = the_process.load(std::memory_order_acquire);
  if (process == nullptr || process->ledger == nullptr || this_thread.holds_lock) return;
  const OwnWork own_work;
  const Lock lock(*process);
  if (Ledger* ledger = process->ledger) change(*process, *ledger);
}

void review_budget(Process& process, Ledger& ledger, std::int64_t now_ns);

// Call under the lock, which it may let go of for a while. Null if the ledger has no room, or has been closed.
std::optional<StackId> add_stack(Process& process, const RawStack& whole, MemoryKind kind, const Claim& claim,
                                 std::optional<Lock>& lock);

// One record that `--sample auto` has timed.
struct Timed {
  const RawStack& stack;
  unwind::UnwindCache& cache;
  std::optional<Lock>& lock;
  std::int64_t cost_ns;
  std::int64_t now_ns;
};

struct NoReview {
  void operator()(Process&, const Timed&) const {}
};

// Unwinds outside the lock, then calls `enter` under it with the stack's id, and last `review`, which may let go of it.
// Call only once there has been a ledger.
template <typename Enter, typename Review = NoReview>
[[gnu::always_inline]] inline void record_with_stack(MemoryKind kind, void* caller, void* function, const Claim& claim,
                                                     Enter enter, Review review = {}) {
  // Reading the clock would cost as much as a recorded free does, so that is charged at a measured flat rate.
  constexpr std::int64_t kRecordedFreeNs = 40;
  constexpr std::int64_t kMaskingNs = 600;  // the four system calls of a record and its free
  // A record that took longer was descheduled, which cost no CPU time.
  constexpr std::int64_t kLongestRecordNs = 500'000;

  const OwnWork own_work;
  Process& process = *the_process.load();
  const bool timed = settings.sampling == layout::Sampling::automatic;
  const std::int64_t began_ns = timed ? kernel::clock_ns() : 0;
  const void* frame = __builtin_frame_address(0);
  const bool had_room = process.side_stacks.run([&](unwind::UnwindCache & cache) __attribute__((always_inline)) {
    unwind::StackBuffer buffer;
    RawStack stack = this_thread.charge_to != nullptr ? *this_thread.charge_to
                                                      : unwind::capture(cache, buffer, caller, function, frame);
    if (const Names* names = process.names.load(std::memory_order_acquire)) stack.region = names->region_of_thread();
    stack.label = claim.label;
    const std::uint64_t key = stack.key(kind);
    std::optional<Lock> lock(process);
    if (process.ledger == nullptr) return;
    std::optional<StackId> id = process.ledger.load()->find_stack(key);
    if (!id) id = add_stack(process, stack, kind, claim, lock);
    if (!id) return;
    Ledger& ledger = *process.ledger.load();
    enter(ledger, *id);
    if (!timed) return;
    const std::int64_t now_ns = kernel::clock_ns();
    const std::int64_t cost_ns =
        std::min(now_ns - began_ns, kLongestRecordNs) + kRecordedFreeNs + (signals::is_masking ? kMaskingNs : 0);
    process.budget.charge_recording(cost_ns);
    review_budget(process, ledger, now_ns);
    review(process, Timed{stack, cache, lock, cost_ns, now_ns});
  });
  if (!had_room) count_loss(layout::Loss::no_room_for_block);
}

}  // namespace memtrace::runtime
