#include "runtime/record/thread_stacks.h"

#include <sys/auxv.h>

#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

// A handler of the program's that asks for an alternate stack, and was given none, runs on it too.
constexpr std::size_t kSpareBytes = 128 << 10;
// SS_AUTODISARM. Without it, newer kernels do not let a handler take away the stack that it runs on.
constexpr int kDisarmInHandler = INT32_MIN;
constexpr std::size_t kSlots = 4096;
constexpr std::size_t kSlotsTried = 4;
constexpr std::uint64_t kStarting = UINT64_MAX;
constexpr std::uint64_t kAbandoned = UINT64_MAX - 1;

// A thread's end runs no code of ours, so its slot is taken over once the kernel knows it no more.
struct Slot {
  std::atomic<std::uint64_t> holder;  // its process and thread
  void* spare;
  ThreadStart start;
  std::size_t stack_size;
  std::optional<StackId> started_by;
};

std::array<Slot, kSlots> slots;
std::atomic<std::size_t> slots_used;
std::atomic<std::size_t> next_to_try;
alignas(16) std::array<std::byte, kSpareBytes> main_spare;
bool gives_spares;

// After a fork, the one thread has a new id and its old slot. So the parent's slots stay taken.
bool has_ended(std::uint64_t holder) {
  const auto process = static_cast<pid_t>(holder >> 32);
  return holder == kAbandoned ||
         (process == getpid() && syscall(SYS_tgkill, process, static_cast<pid_t>(holder), 0) != 0 && errno == ESRCH);
}

Slot* take_slot() {
  const std::size_t used = std::min(slots_used.load(), kSlots);
  for (std::size_t tried = 0; tried < std::min(used, kSlotsTried); ++tried) {
    Slot& slot = slots[next_to_try++ % used];
    std::uint64_t holder = slot.holder;
    if (has_ended(holder) && slot.holder.compare_exchange_strong(holder, kStarting)) return &slot;
  }
  const std::size_t fresh = slots_used++;
  return fresh < kSlots ? &slots[fresh] : nullptr;
}

void install_spare(void* pages) {
  stack_t spare{.ss_sp = pages, .ss_flags = kDisarmInHandler, .ss_size = kSpareBytes};
  stack_t present{};
  if (syscall(SYS_sigaltstack, nullptr, &present) != 0 || (present.ss_flags & SS_DISABLE) == 0) return;
  if (syscall(SYS_sigaltstack, &spare, nullptr) != 0) {
    spare.ss_flags = 0;  // before Linux 4.7
    if (syscall(SYS_sigaltstack, &spare, nullptr) != 0) return;
  }
  this_thread.spare_stack = pages;
}

[[gnu::noinline]] ThreadStart begin_thread(Slot& slot) {
  const OwnWork own_work;
  const ThreadStart start = std::exchange(slot.start, {});
  const auto top = kernel::whole_pages(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
  // glibc keeps the thread's own data at the top of its stack, within the size that was asked for.
  const auto above = reinterpret_cast<std::uintptr_t>(&this_thread);
  this_thread.stack_top = above > top && above - top < slot.stack_size ? kernel::whole_pages(above) : top;
  this_thread.stack_size = slot.stack_size;
  if (slot.spare != nullptr) install_spare(slot.spare);
  if (const auto stack = slot.started_by)
    with_ledger([&](Process&, Ledger& ledger) { ledger.note_thread(top - 1, *stack); });
  slot.holder = std::uint64_t{static_cast<std::uint32_t>(getpid())} << 32 | syscall(SYS_gettid);
  return start;
}

// It jumps to the routine, so it is in none of the program's backtraces.
void* enter_thread(void* slot) {
  const ThreadStart start = begin_thread(*static_cast<Slot*>(slot));
  return start.routine(start.argument);
}

}  // namespace

ThreadStart prepare_thread(ThreadStart programs, std::size_t stack_size, void* caller) {
  if (this_thread.busy || open_ledger() == nullptr) return programs;
  const OwnWork own_work;
  Slot* slot = take_slot();
  if (slot == nullptr) return programs;
  if (gives_spares && slot->spare == nullptr) slot->spare = kernel::map(kSpareBytes, MAP_PRIVATE | MAP_ANONYMOUS);
  slot->start = programs;
  slot->stack_size = stack_size;
  slot->started_by.reset();
  record_with_stack(MemoryKind::mapped, caller, nullptr, {0, INT64_MAX},
                    [slot](Ledger&, StackId stack) { slot->started_by = stack; });
  return {enter_thread, slot};
}

void abandon_thread(const ThreadStart& start) {
  if (start.routine != enter_thread) return;
  static_cast<Slot*>(start.argument)->start = {};
  static_cast<Slot*>(start.argument)->holder = kAbandoned;
}

void give_threads_spare_stacks() {
  gives_spares = true;
  // The kernel puts the program's name at the very top.
  const auto* name = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  this_thread.stack_top = kernel::whole_pages(reinterpret_cast<std::uintptr_t>(name));
  install_spare(main_spare.data());
}

bool is_spare_stack(const stack_t& stack) { return stack.ss_sp != nullptr && stack.ss_sp == this_thread.spare_stack; }

}  // namespace memtrace::runtime
