#include "runtime/record/recorder.h"

#include <atomic>
#include <cstring>
#include <new>

#include "runtime/bind/loaded_modules.h"
#include "runtime/record/budget.h"
#include "runtime/record/side_stack.h"
#include "runtime/record/spin_lock.h"

namespace memtrace::runtime {

constinit thread_local ThreadState this_thread;
constinit FreeFilter free_filter;

namespace {

// Just under the load at which the table would double: 3 MiB and 768 MiB.
constexpr std::size_t kSampledBlockLimit = (3U << 15) - 1;
constexpr std::size_t kExactBlockLimit = (3U << 23) - 1;
constexpr std::size_t kFewBlocks = (1U << FreeFilter::kFirstBits) / 32;

// Reading the clock would cost as much as these do, so they are charged at a measured flat rate.
constexpr std::int64_t kRecordedFreeNs = 40;
constexpr std::int64_t kFilterMistakeNs = 10;
constexpr std::uint16_t kMistakesPerReport = 4096;
// A record that took longer was descheduled, which cost no CPU time.
constexpr std::int64_t kLongestRecordNs = 500'000;

constexpr int kWipeOnFork = 18;  // MADV_WIPEONFORK, which old headers lack

// All zero is its starting state, and a fork of any kind zeroes it: the child has no ledger, and no lock is held.
struct Process {
  SpinLock lock;
  std::atomic<Ledger*> ledger;
  std::atomic<bool> failed;
  std::int32_t pid;
  alignas(Ledger) std::array<std::byte, sizeof(Ledger)> ledger_storage;
  Budget budget;
  SideStacks side_stacks;
};

std::atomic<Process*> the_process;
const char* ledger_folder;
layout::Orders orders;
Unwinder unwinder;
bool has_unwinder;
bool had_ledger;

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

std::uint64_t fresh_seed() {
  return kernel::clock_ns() ^ reinterpret_cast<std::uintptr_t>(&this_thread) << 16 ^ std::uint64_t{1} * getpid() << 40;
}

[[gnu::noinline]] void open_ledger(Process& process) {
  const Lock lock(process);
  if (process.ledger != nullptr || process.failed) return;
  LedgerFile file;
  if (!file.create(ledger_folder)) {
    process.failed = true;
    return;
  }
  file.header().forked = std::exchange(had_ledger, true) ? 1 : 0;
  if (!has_unwinder) file.header().count(layout::Loss::no_unwinder);
  const std::size_t limit = orders.sampling == layout::Sampling::exact ? kExactBlockLimit : kSampledBlockLimit;
  auto* ledger = new (process.ledger_storage.data()) Ledger(file, free_filter, limit, Random(fresh_seed()));
  ledger->set_interval(orders.interval);
  process.budget = {};
  process.pid = getpid();
  process.failed = !ledger->publish();
  if (!process.failed) process.ledger = ledger;
}

// Null if there is nothing to record into. A forked child makes its ledger here.
Process* recording_process() {
  Process* process = the_process.load(std::memory_order_acquire);
  if (process == nullptr) return nullptr;
  if (process->ledger == nullptr && !process->failed) {
    const OwnWork own_work;
    process->side_stacks.run(this_thread.side_stack, [process](UnwindCache&) { open_ledger(*process); });
  }
  return process->ledger == nullptr ? nullptr : process;
}

// Changes the ledger, if there is one, unless a signal handler has interrupted such a change.
template <typename Change>
[[gnu::always_inline]] inline void with_ledger(Change change) {
  Process* process = the_process.load(std::memory_order_acquire);
  if (process == nullptr || process->ledger == nullptr || this_thread.holds_lock) return;
  const OwnWork own_work;
  const Lock lock(*process);
  change(*process, *process->ledger.load());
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

[[gnu::noinline]] StackId add_stack(Process& process, const RawStack& stack, MemoryKind kind) {
  // Outside our lock, since an old glibc takes the loader's here.
  std::array<LoadedModule, layout::kMaxStackDepth + 1> modules;
  for (std::size_t i = 0; i < stack.addresses.size(); ++i) {
    const std::uintptr_t call = reinterpret_cast<std::uintptr_t>(stack.addresses[i]) - 1;
    modules[i] = i > 0 && modules[i - 1].segment_at(call) != nullptr ? modules[i - 1] : module_at(call);
  }
  const Lock lock(process);
  return process.ledger.load()->add_stack(stack, kind, modules);
}

// Unwinds outside the lock, then calls `enter` under it with the stack's id.
template <typename Enter>
[[gnu::always_inline]] inline void record_with_stack(Process& process, MemoryKind kind, void* caller, Enter enter) {
  const OwnWork own_work;
  const bool timed = orders.sampling == layout::Sampling::automatic;
  const std::int64_t began_ns = timed ? kernel::clock_ns() : 0;
  Ledger& ledger = *process.ledger.load();
  const bool had_room = process.side_stacks.run(
      this_thread.side_stack, [&](UnwindCache & cache) __attribute__((always_inline)) {
        Unwinder::Buffer buffer;
        const RawStack stack =
            this_thread.charge_to != nullptr ? *this_thread.charge_to : unwinder.capture(cache, buffer, caller);
        const std::uint64_t key = stack.key(kind);
        std::optional<Lock> lock(process);
        std::optional<StackId> id = ledger.find_stack(key);
        if (!id) {
          lock.reset();
          id = add_stack(process, stack, kind);
          lock.emplace(process);
        }
        enter(ledger, *id);
        if (!timed) return;
        const std::int64_t now_ns = kernel::clock_ns();
        process.budget.charge_recording(std::min(now_ns - began_ns, kLongestRecordNs) + kRecordedFreeNs);
        review_budget(process, ledger, now_ns);
      });
  if (!had_room) ledger.header().count(layout::Loss::no_room_for_block);
}

void count_filter_mistake() {
  if (++this_thread.filter_mistakes < kMistakesPerReport) return;
  this_thread.filter_mistakes = 0;
  if (orders.sampling != layout::Sampling::automatic) return;
  with_ledger([](Process& process, Ledger& ledger) {
    process.budget.charge_filter(kMistakesPerReport * kFilterMistakeNs);
    review_budget(process, ledger, kernel::clock_ns());
  });
}

Range range_of(void* start, std::size_t size, StackId stack = {}) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  return {address, address + kernel::whole_pages(size), stack};
}

}  // namespace

void begin_recording(const char* folder, const layout::Orders& given) {
  const OwnWork own_work;
  void* pages = kernel::map(sizeof(Process), MAP_PRIVATE | MAP_ANONYMOUS);
  if (pages == nullptr) return;
  syscall(SYS_madvise, pages, sizeof(Process), kWipeOnFork);
  ledger_folder = folder;
  orders = given;
  has_unwinder = unwinder.load();
  the_process.store(static_cast<Process*>(pages), std::memory_order_release);
  recording_process();
  this_thread.sampler = {};
}

void leave_parents_ledger() {
  Process* process = the_process.load();
  if (process == nullptr) return;
  if (process->pid != 0 && process->pid != getpid()) std::memset(static_cast<void*>(process), 0, sizeof(Process));
  this_thread.sampler = {};
  this_thread.seeded_for_pid = 0;
}

layout::Header* ledger_header() {
  const Process* process = the_process.load(std::memory_order_acquire);
  return process == nullptr || process->ledger == nullptr ? nullptr : &process->ledger.load()->header();
}

float weigh_allocation(std::size_t size) {
  ThreadState& thread = this_thread;
  const Process* process = recording_process();
  if (process == nullptr) {
    thread.sampler.idle();
    return 0;
  }
  const std::uint64_t interval = process->ledger.load()->interval();
  if (thread.seeded_for_pid != process->pid) {
    thread.seeded_for_pid = process->pid;
    thread.sampler.start(fresh_seed(), interval);
  }
  return thread.sampler.weigh(size, interval);
}

void record_allocation(void* block, std::size_t size, float weight, void* caller) {
  Process& process = *the_process.load();
  process.ledger.load()->prefetch_block(reinterpret_cast<std::uintptr_t>(block));
  record_with_stack(process, MemoryKind::heap, caller, [=](Ledger& ledger, StackId stack) {
    ledger.allocate_block({reinterpret_cast<std::uintptr_t>(block), size, weight, stack});
  });
}

bool record_free(void* block, Block* freed) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  bool found = false;
  if (address == 0) return false;
  if (free_filter.second_passes(address)) {
    with_ledger([&](Process&, Ledger& ledger) { found = ledger.free_block(address, freed); });
  }
  if (!found) count_filter_mistake();
  return found;
}

void undo_free(const Block& block) {
  with_ledger([&](Process&, Ledger& ledger) { ledger.restore_block(block); });
}

void record_mapping(void* start, std::size_t size, void* caller) {
  Process* process = recording_process();
  if (process == nullptr) return;
  record_with_stack(*process, MemoryKind::mapped, caller,
                    [=](Ledger& ledger, StackId stack) { ledger.map_range(range_of(start, size, stack)); });
}

std::optional<StackId> record_unmapping(void* start, std::size_t size) {
  const Range range = range_of(start, size);
  std::optional<StackId> stack;
  with_ledger([&](Process&, Ledger& ledger) { stack = ledger.unmap_range(range.start, range.end); });
  return stack;
}

void undo_unmapping(void* start, std::size_t size, StackId stack) {
  with_ledger([&](Process&, Ledger& ledger) { ledger.restore_range(range_of(start, size, stack)); });
}

void record_module_unload() {
  unwinder.note_unload();
  with_ledger([](Process&, Ledger& ledger) { ledger.forget_addresses(); });
}

SingleCharge::SingleCharge(void* function, void* caller) : outer_(this_thread.charge_to) {
  if (outer_ != nullptr || ledger_header() == nullptr) return;
  const OwnWork own_work;
  the_process.load()->side_stacks.run(this_thread.side_stack, [&](UnwindCache& cache) {
    const RawStack callers = unwinder.capture(cache, buffer_, caller);
    // The slot before `caller` held a frame of ours. It now reads as a return address into `function`.
    const std::size_t first = callers.addresses.data() - buffer_.data() - 1;
    buffer_[first] = static_cast<char*>(function) + 1;
    stack_ = {{&buffer_[first], callers.addresses.size() + 1}, callers.cut};
    this_thread.charge_to = &stack_;
  });
}

}  // namespace memtrace::runtime
