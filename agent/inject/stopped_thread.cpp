#include "agent/inject/stopped_thread.h"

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

namespace memtrace::agent {
namespace {

constexpr double kStopS = 5;
constexpr double kCallS = 20;
constexpr int kEventStop = 128;  // PTRACE_EVENT_STOP, which old headers lack

long trace(int request, int thread, std::uintptr_t address = 0, const void* data = nullptr) {
  return syscall(SYS_ptrace, request, thread, address, data);
}

// A fault that is blocked kills, whatever handler the program has.
std::uint64_t all_but_faults() {
  std::uint64_t mask = ~std::uint64_t{0};
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) mask &= ~(std::uint64_t{1} << (fault - 1));
  return mask;
}

sigset_t only_child_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

}  // namespace

std::unique_ptr<StoppedThread> StoppedThread::stop(int pid, int thread) {
  const sigset_t child = only_child_signal();
  sigprocmask(SIG_BLOCK, &child, nullptr);
  if (trace(PTRACE_SEIZE, thread, 0, reinterpret_cast<void*>(PTRACE_O_TRACESYSGOOD)) != 0) {
    if (errno == ESRCH || has_ended(pid, thread)) return nullptr;
    throw why_not_traceable(pid);
  }
  auto stopped = std::make_unique<StoppedThread>(pid, thread);
  trace(PTRACE_INTERRUPT, thread);
  const Stop stop = stopped->wait(PTRACE_CONT, os::now_s() + kStopS);
  if (stop == Stop::gone) return nullptr;
  if (stop == Stop::timeout) {
    throw UserError(fmt::format("its thread {} is held in the kernel, and does not stop", thread),
                    "try again once its file system or device answers");
  }
  stopped->registers_ = stopped->get_registers();
  if (machine::keep_from_eintr(stopped->registers_)) stopped->set_registers(stopped->registers_);
  return stopped;
}

StoppedThread::~StoppedThread() { trace(PTRACE_DETACH, thread_); }

// A signal that comes first is passed on, and `resume_request` resumes the thread.
StoppedThread::Stop StoppedThread::wait(int resume_request, double deadline_s) {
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
    // Any stop uses up an interrupt.
    if (resume_request == PTRACE_CONT) trace(PTRACE_INTERRUPT, thread_);
    trace(resume_request, thread_, 0, reinterpret_cast<void*>(WSTOPSIG(status)));
  }
  return Stop::timeout;
}

void StoppedThread::call(std::uint64_t function, const std::string& text, std::uint64_t number,
                         std::uint64_t signal_return) {
  machine::Context before{registers_, std::string(1 << 16, '\0'), 0};
  std::size_t size = before.vectors.size();
  transfer(PTRACE_GETREGSET, NT_X86_XSTATE, before.vectors.data(), size);
  before.vectors.resize(size);
  os::checked(static_cast<int>(trace(PTRACE_GETSIGMASK, thread_, sizeof before.signal_mask, &before.signal_mask)),
              "cannot read its signal mask");

  // The order is such that the thread comes to no harm, wherever we are killed.
  const machine::Call call = machine::prepare_call(before, function, text, number, signal_return);
  write(machine::stack_pointer(call.registers), call.stack);
  set_registers(call.registers);
  const std::uint64_t held = all_but_faults() | before.signal_mask;
  trace(PTRACE_SETSIGMASK, thread_, sizeof held, &held);
  run_until_return(call);

  // We take the frame's place, since a return from a signal makes the kernel forget how long a sleep had to go.
  transfer(PTRACE_SETREGSET, NT_X86_XSTATE, before.vectors.data(), size);
  trace(PTRACE_SETSIGMASK, thread_, sizeof before.signal_mask, &before.signal_mask);
  set_registers(machine::rewound(registers_, true));
  trace(PTRACE_INTERRUPT, thread_);
  trace(PTRACE_CONT, thread_);
  // Now the kernel decides between restarting the call and running a handler, as it would have at first.
  if (wait(PTRACE_CONT, os::now_s() + kStopS) == Stop::interrupt) set_registers(registers_);
}

void StoppedThread::run_until_return(const machine::Call& call) {
  const double deadline_s = os::now_s() + kCallS;
  while (true) {
    trace(PTRACE_SYSCALL, thread_);
    const Stop stop = wait(PTRACE_SYSCALL, deadline_s);
    if (stop == Stop::gone) throw UserError("it has ended", "attach to a job that is running");
    if (stop == Stop::timeout) {
      throw UserError("it did not finish loading memtrace's runtime in time. It goes on by itself when it has",
                      "check that the installation's file system answers on that node");
    }
    if (stop == Stop::system_call && machine::is_returning(get_registers(), call)) return;
  }
}

void StoppedThread::transfer(int request, int set, void* bytes, std::size_t& size) const {
  iovec span{bytes, size};
  os::checked(static_cast<int>(trace(request, thread_, set, &span)), "cannot reach its registers");
  size = span.iov_len;
}

machine::Registers StoppedThread::get_registers() const {
  machine::Registers registers{};
  std::size_t size = sizeof registers;
  transfer(PTRACE_GETREGSET, NT_PRSTATUS, &registers, size);
  return registers;
}

std::vector<std::uint64_t> StoppedThread::register_words() const {
  constexpr std::size_t kMostWords = 2048;
  std::vector<std::uint64_t> words;
  for (const int set : {NT_PRSTATUS, NT_FPREGSET, NT_X86_XSTATE}) {
    std::array<std::uint64_t, kMostWords> part{};
    iovec span{part.data(), sizeof part};
    if (trace(PTRACE_GETREGSET, thread_, set, &span) == 0)
      words.insert(words.end(), part.begin(), part.begin() + span.iov_len / sizeof part[0]);
  }
  return words;
}

void StoppedThread::set_registers(machine::Registers registers) const {
  std::size_t size = sizeof registers;
  transfer(PTRACE_SETREGSET, NT_PRSTATUS, &registers, size);
}

std::string StoppedThread::read(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const auto memory = os::Descriptor::open(fmt::format("/proc/{}/task/{}/mem", pid_, thread_), O_RDONLY);
  os::checked(pread(memory.get(), bytes.data(), size, static_cast<off_t>(address)) == std::ssize(bytes) ? 0 : -1,
              "cannot read its memory");
  return bytes;
}

void StoppedThread::write(std::uint64_t address, std::string_view bytes) const {
  const auto memory = os::Descriptor::open(fmt::format("/proc/{}/task/{}/mem", pid_, thread_), O_WRONLY);
  os::checked(
      pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes) ? 0 : -1,
      "cannot write to its stack");
}

}  // namespace memtrace::agent
