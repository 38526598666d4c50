#include "runtime/record/overflow.h"

#include <sys/resource.h>

#include "runtime/bind/glibc.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/record/failures.h"
#include "runtime/record/session.h"
#include "runtime/record/thread_stacks.h"

namespace memtrace::runtime::overflow {
namespace {

// How far below the stack pointer a probe may reach, and how well a stack's end is known.
constexpr std::uintptr_t kReach = 64 << 10;
constexpr std::uintptr_t kPage = 4096;
// A frame that leaps over the guard page may land in another mapping. A coroutine's stack is as a rule further off.
constexpr std::uintptr_t kLongestLeap = 1 << 30;

// As the kernel has it.
struct Action {
  void (*handler)(int, siginfo_t*, void*);
  std::array<std::uint64_t, 3> rest;
  bool operator==(const Action&) const = default;
};

Action programs;
// libc's own, as a sanitizer's would put a handler of its own in front.
int (*libc_sigaction)(int, const struct sigaction*, struct sigaction*);

Action present_action() {
  Action action{};
  syscall(SYS_rt_sigaction, SIGSEGV, nullptr, &action, sizeof(std::uint64_t));
  return action;
}

void put_back() { syscall(SYS_rt_sigaction, SIGSEGV, &programs, nullptr, sizeof(std::uint64_t)); }

bool is_plain(const Action& action, sighandler_t plain) {
  return reinterpret_cast<std::uintptr_t>(action.handler) == reinterpret_cast<std::uintptr_t>(plain);
}

// 0 if there is none.
std::uintptr_t limit_of_stack() {
  if (this_thread.stack_size != 0) return this_thread.stack_size;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

void look_at(std::uintptr_t address, const machine::Registers& at) {
  const std::uintptr_t top = this_thread.stack_top;
  const std::uintptr_t limit = limit_of_stack();
  if (at.stack >= top || address == at.instruction) return;
  const std::uintptr_t end = limit == 0 || limit > top ? 0 : top - limit;
  const bool is_at_pointer = address + kReach >= at.stack && address < at.stack + kPage;
  const bool is_beyond_end = at.stack < end + kReach && address >= at.stack && address < end + kReach;
  if (at.stack + kLongestLeap < end
          ? (is_at_pointer || is_beyond_end) && !unwind::can_read(at.stack) && at.frame >= end && at.frame < top
          : is_at_pointer || is_beyond_end) {
    record_overflow(this_thread.stack_size == 0 ? layout::kMainStack : layout::kThreadStack,
                    top - std::min(at.stack, address), limit, reinterpret_cast<void*>(at.instruction + 1));
  }
}

void on_fault(int number, siginfo_t* info, void* context) {
  // The program's own is in place if another thread has just faulted too.
  const auto present = present_action().handler;
  const bool is_first = present == on_fault || present == programs.handler;
  // Otherwise a handler that was installed behind libc's back has found this one, and passes a fault on.
  if (!is_first && !is_plain(programs, SIG_DFL)) return programs.handler(number, info, context);
  const int saved_errno = errno;
  const bool comes_again = info->si_code > 0 && info->si_code != SI_KERNEL;
  if (comes_again && is_first)
    look_at(reinterpret_cast<std::uintptr_t>(info->si_addr), machine::interrupted_registers(context));
  put_back();
  // The return takes the spare stack away, or a handler could run that would have found no room.
  stack_t& alternate = static_cast<ucontext_t*>(context)->uc_stack;
  if (is_spare_stack(alternate)) alternate = {nullptr, SS_DISABLE, 0};
  if (!comes_again) syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info);
  errno = saved_errno;
}

void step_in() {
  const Action present = present_action();
  if (present.handler == on_fault || is_plain(present, SIG_IGN)) return;
  programs = present;
  struct sigaction ours {};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (static_cast<int>(present.rest[0]) & SA_RESTART);
  sigfillset(&ours.sa_mask);
  libc_sigaction(SIGSEGV, &ours, nullptr);
}

}  // namespace

void watch() {
  const LoadedModule libc = module_at(reinterpret_cast<void*>(&gnu_get_libc_version));
  libc_sigaction = reinterpret_cast<decltype(libc_sigaction)>(definition_in(libc, "sigaction"));
  if (libc_sigaction == nullptr) return;
  give_threads_spare_stacks();
  step_in();
}

StepAside::StepAside(int signal) : is_ours_(signal == SIGSEGV && libc_sigaction != nullptr) {
  if (is_ours_ && present_action().handler == on_fault) put_back();
}

// The child of a vfork has its parent's memory, and actions of its own. So one with no ledger must not change
// `programs`.
StepAside::~StepAside() {
  const int saved_errno = errno;
  if (is_ours_ && (is_recording_process() || present_action() == programs)) step_in();
  errno = saved_errno;
}

}  // namespace memtrace::runtime::overflow
