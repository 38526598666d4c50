#include "runtime/record/signals.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace memtrace::runtime::signals {
namespace {

constexpr int kFirstRealTime = 32;
constexpr int kFirstOfThePrograms = 34;  // glibc has two of its own, whose handlers are brief
constexpr int kLast = 64;
constexpr std::int32_t kHoldsUntilFirstCheck = 256;
constexpr std::int32_t kHoldsBetweenChecks = 8192;

constexpr std::uint64_t bit_of(int number) { return std::uint64_t{1} << (number - 1); }

// The kernel kills a thread that raises one of these while it is blocked.
constexpr std::uint64_t kFaults = bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP) |
                                  bit_of(SIGSYS) | bit_of(SIGABRT);
constexpr std::uint64_t kHeld = ~kFaults;

// One word for each, so that a handler and its form change together.
constexpr std::uintptr_t kWantsInfo = std::uintptr_t{1} << 63;
std::array<std::atomic<std::uintptr_t>, kFirstRealTime> handlers;
pid_t own_process;

void block_held(std::uint64_t* before) { syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kHeld, before, sizeof kHeld); }

// Sends the signal again, and has the interrupted work go on with the mask set.
[[gnu::noinline]] void put_off(int number, siginfo_t* info, ucontext_t& interrupted) {
  const int saved_errno = errno;
  block_held(nullptr);
  std::memcpy(&this_thread.programs_mask, &interrupted.uc_sigmask, sizeof kHeld);
  const std::uint64_t mask = this_thread.programs_mask | kHeld;
  std::memcpy(&interrupted.uc_sigmask, &mask, sizeof mask);
  this_thread.is_masked = true;
  const long thread = syscall(SYS_gettid);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0)
    syscall(SYS_tgkill, getpid(), thread, number);
  errno = saved_errno;
}

// It jumps to the handler, so it is in none of the program's backtraces.
void relay(int number, siginfo_t* info, void* context) {
  if (this_thread.is_held && context != nullptr) return put_off(number, info, *static_cast<ucontext_t*>(context));
  reinterpret_cast<void (*)(int, siginfo_t*, void*)>(handlers[number] & ~kWantsInfo)(number, info, context);
}

bool is_relay(sighandler_t handler) {
  return reinterpret_cast<std::uintptr_t>(handler) == reinterpret_cast<std::uintptr_t>(relay);
}

// One that was installed by a raw system call, or by a library that binds straight to libc.
bool has_unknown_handler() {
  for (int number = 1; number <= kLast; ++number) {
    struct {
      sighandler_t handler;
      std::array<std::uint64_t, 3> rest;
    } action{};
    if (number >= kFirstRealTime && number < kFirstOfThePrograms) continue;
    syscall(SYS_rt_sigaction, number, nullptr, &action, sizeof kHeld);
    if (could_interrupt(number, action.handler)) return true;
  }
  return false;
}

std::uintptr_t word_of(int number) { return number > 0 && number < kFirstRealTime ? handlers[number].load() : 0; }

}  // namespace

constinit thread_local ThreadState this_thread;
constinit std::atomic<bool> is_masking;
constinit std::atomic<std::int32_t> holds_until_check = kHoldsUntilFirstCheck;

void note_own_process(pid_t process) { own_process = process; }

void always_mask() { is_masking = true; }

bool could_interrupt(int number, sighandler_t handler) {
  return number > 0 && number <= kLast && (bit_of(number) & kHeld) != 0 && handler != SIG_DFL && handler != SIG_IGN &&
         handler != SIG_ERR && !is_relay(handler);
}

// Sent again, a real-time signal would lose its place in the queue, and a handler for one delivery would be spent.
bool can_relay(int number, sighandler_t handler, int flags) {
  return could_interrupt(number, handler) && !is_masking && number < kFirstRealTime && (flags & SA_RESETHAND) == 0 &&
         (own_process == 0 || own_process == getpid());
}

int install(int (*real)(int, const struct sigaction*, struct sigaction*), int number, const struct sigaction* action,
            struct sigaction* old) {
  std::uintptr_t former = word_of(number);
  struct sigaction relayed {};
  if (action != nullptr && can_relay(number, action->sa_handler, action->sa_flags)) {
    former = handlers[number].exchange(reinterpret_cast<std::uintptr_t>(action->sa_handler) |
                                       ((action->sa_flags & SA_SIGINFO) != 0 ? kWantsInfo : 0));
    relayed = *action;
    relayed.sa_sigaction = relay;
    relayed.sa_flags |= SA_SIGINFO;
    action = &relayed;
  } else if (action != nullptr && could_interrupt(number, action->sa_handler)) {
    always_mask();
  }
  const int result = real(number, action, old);
  if (result == 0 && old != nullptr && is_relay(old->sa_handler)) {
    old->sa_handler = reinterpret_cast<sighandler_t>(former & ~kWantsInfo);
    if ((former & kWantsInfo) == 0) old->sa_flags &= ~SA_SIGINFO;
  }
  return result;
}

sighandler_t programs_handler(int number, sighandler_t installed) {
  return is_relay(installed) ? reinterpret_cast<sighandler_t>(word_of(number) & ~kWantsInfo) : installed;
}

[[gnu::noinline]] void Hold::check_and_mask() {
  if (!is_masking) {
    holds_until_check = kHoldsBetweenChecks;
    if (!has_unknown_handler()) return;
    always_mask();
  }
  block_held(&this_thread.programs_mask);
  this_thread.is_masked.store(true, std::memory_order_relaxed);
}

[[gnu::noinline]] void Hold::unmask() {
  this_thread.is_masked.store(false, std::memory_order_relaxed);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &this_thread.programs_mask, nullptr, sizeof kHeld);
}

}  // namespace memtrace::runtime::signals
