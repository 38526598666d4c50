#include "agent/inject/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/inject/refusal.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::agent {
namespace {

constexpr int kEventStop = 128;  // PTRACE_EVENT_STOP, which old headers lack

long trace(int request, int thread, std::uintptr_t address = 0, const void* data = nullptr) {
  return syscall(SYS_ptrace, request, thread, address, data);
}

sigset_t only_child_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

}  // namespace

Tracee::~Tracee() { trace(PTRACE_DETACH, thread_); }

bool Tracee::seize() const {
  const sigset_t child = only_child_signal();
  sigprocmask(SIG_BLOCK, &child, nullptr);
  if (trace(PTRACE_SEIZE, thread_, 0, reinterpret_cast<void*>(PTRACE_O_TRACESYSGOOD)) == 0) return true;
  if (errno == ESRCH || has_ended(pid_, thread_)) return false;
  throw why_not_traceable(pid_);
}

Tracee::Stop Tracee::stop() const {
  trace(PTRACE_INTERRUPT, thread_);
  return wait(PTRACE_CONT, os::now_s() + kStopS);
}

Tracee::Stop Tracee::stop_again() const {
  trace(PTRACE_INTERRUPT, thread_);
  trace(PTRACE_CONT, thread_);
  return wait(PTRACE_CONT, os::now_s() + kStopS);
}

Tracee::Stop Tracee::run_to_system_call(double deadline_s, const std::function<void()>& before_signal) const {
  trace(PTRACE_SYSCALL, thread_);
  return wait(PTRACE_SYSCALL, deadline_s, before_signal);
}

Tracee::Stop Tracee::wait(int resume_request, double deadline_s, const std::function<void()>& before_signal) const {
  const sigset_t child = only_child_signal();
  while (os::now_s() < deadline_s) {
    int status = 0;
    const pid_t changed = waitpid(thread_, &status, __WALL | WNOHANG);
    if (changed == 0) {
      const timespec a_while{0, 50'000'000};
      sigtimedwait(&child, nullptr, &a_while);
      continue;
    }
    if (changed < 0 || !WIFSTOPPED(status)) return Stop::gone;
    if (status >> 16 == kEventStop) return Stop::interrupt;
    if (WSTOPSIG(status) == (SIGTRAP | 0x80)) return Stop::system_call;
    if (before_signal) before_signal();
    // Any stop uses up an interrupt.
    if (resume_request == PTRACE_CONT) trace(PTRACE_INTERRUPT, thread_);
    trace(resume_request, thread_, 0, reinterpret_cast<void*>(WSTOPSIG(status)));
  }
  return Stop::timeout;
}

std::string Tracee::register_set(int set, std::size_t most_bytes) const {
  std::string bytes(most_bytes, '\0');
  iovec span{bytes.data(), bytes.size()};
  const long result = trace(PTRACE_GETREGSET, thread_, set, &span);
  if (set == NT_PRSTATUS) os::checked(static_cast<int>(result), "cannot reach its registers");
  bytes.resize(result == 0 ? span.iov_len : 0);
  return bytes;
}

void Tracee::put_register_set(int set, std::string_view bytes) const {
  const iovec span{const_cast<char*>(bytes.data()), bytes.size()};
  os::checked(static_cast<int>(trace(PTRACE_SETREGSET, thread_, set, &span)), "cannot reach its registers");
}

std::uint64_t Tracee::signal_mask() const {
  std::uint64_t mask = 0;
  os::checked(static_cast<int>(trace(PTRACE_GETSIGMASK, thread_, sizeof mask, &mask)), "cannot read its signal mask");
  return mask;
}

void Tracee::set_signal_mask(std::uint64_t mask) const { trace(PTRACE_SETSIGMASK, thread_, sizeof mask, &mask); }

void Tracee::hold_signals(std::uint64_t mask) const {
  std::uint64_t faults = 0;
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) faults |= std::uint64_t{1} << (fault - 1);
  set_signal_mask(mask | ~faults);
}

std::string Tracee::file(const char* name) const { return fmt::format("/proc/{}/task/{}/{}", pid_, thread_, name); }

std::string Tracee::waits_in() const { return os::read_file(file("syscall")).value_or(""); }

std::string Tracee::read(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const auto memory = os::Descriptor::open(file("mem"), O_RDONLY);
  os::checked(pread(memory.get(), bytes.data(), size, static_cast<off_t>(address)) == std::ssize(bytes) ? 0 : -1,
              "cannot read its memory");
  return bytes;
}

void Tracee::write(std::uint64_t address, std::string_view bytes) const {
  const auto memory = os::Descriptor::open(file("mem"), O_WRONLY);
  os::checked(
      pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes) ? 0 : -1,
      "cannot write to its stack");
}

}  // namespace memtrace::agent
