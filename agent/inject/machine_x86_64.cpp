#if defined(__x86_64__)

#include <cpuid.h>
#include <elf.h>
#include <sys/ucontext.h>

#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "agent/inject/fragile_calls.h"
#include "agent/inject/machine.h"

namespace memtrace::agent::machine {
namespace {

// The kernel's own codes for an interrupted call.
constexpr long kRestart = -512;
constexpr long kRestartAlways = -513;
constexpr long kRestartUnlessHandled = -514;
constexpr long kRestartFromBlock = -516;

constexpr std::size_t kRedZone = 128;
constexpr std::uint64_t kDirectionFlag = 0x400;

// The XSAVE area. In a signal frame, its unused bytes describe it, and a second mark ends it.
constexpr std::size_t kDescriptionAt = 464;
constexpr std::size_t kInUseAt = 512;
constexpr std::size_t kLeastVectorBytes = 576;
constexpr unsigned kTileData = 18;  // large, and a frame may hold it only if the thread uses it
struct Description {
  std::uint32_t mark = 0x4650'5853;
  std::uint32_t size_with_end_mark;
  std::uint64_t features;
  std::uint32_t size;
};
constexpr std::uint32_t kEndMark = 0x4650'5845;

std::string vectors_for_frame(std::string area) {
  if (area.size() < kLeastVectorBytes) return area;
  std::uint64_t enabled = 0;
  std::uint64_t in_use = 0;
  std::memcpy(&enabled, &area[kDescriptionAt], sizeof enabled);
  std::memcpy(&in_use, &area[kInUseAt], sizeof in_use);
  if ((in_use >> kTileData & 1) == 0) enabled &= ~(std::uint64_t{1} << kTileData);
  std::uint32_t size = kLeastVectorBytes;
  for (unsigned feature = 2; feature < 64; ++feature) {
    unsigned bytes = 0, offset = 0, flags = 0, unused = 0;
    if ((enabled >> feature & 1) != 0) __cpuid_count(0xd, feature, bytes, offset, flags, unused);
    size = std::max(size, offset + bytes);
  }
  area.resize(size + sizeof kEndMark);
  const Description description{
      .size_with_end_mark = static_cast<std::uint32_t>(area.size()), .features = enabled, .size = size};
  std::memcpy(&area[kDescriptionAt], &description, sizeof description);
  std::memcpy(&area[size], &kEndMark, sizeof kEndMark);
  return area;
}

ucontext_t frame_for(const Registers& r, std::uint64_t signal_mask, std::uint64_t vectors_at) {
  ucontext_t frame{};
  frame.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;  // refused, so the thread's signal stack stays as it is
  const std::array<unsigned long long, REG_CSGSFS + 1> saved{r.r8,
                                                             r.r9,
                                                             r.r10,
                                                             r.r11,
                                                             r.r12,
                                                             r.r13,
                                                             r.r14,
                                                             r.r15,
                                                             r.rdi,
                                                             r.rsi,
                                                             r.rbp,
                                                             r.rbx,
                                                             r.rdx,
                                                             r.rax,
                                                             r.rcx,
                                                             r.rsp,
                                                             r.rip,
                                                             r.eflags,
                                                             r.cs | r.ss << 48};
  std::memcpy(frame.uc_mcontext.gregs, saved.data(), sizeof saved);
  frame.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(vectors_at);
  std::memcpy(&frame.uc_sigmask, &signal_mask, sizeof signal_mask);
  return frame;
}

// The same thread, about to make its interrupted call again by itself. Without the kernel's help, a sleep starts over.
Registers rewound(Registers registers, bool kernel_remembers) {
  constexpr std::size_t kInstructionBytes = 2;
  const auto result = static_cast<long>(registers.rax);
  if (static_cast<long>(registers.orig_rax) >= 0 && (result == kRestart || result == kRestartAlways ||
                                                     result == kRestartUnlessHandled || result == kRestartFromBlock)) {
    registers.rax = result == kRestartFromBlock && kernel_remembers ? SYS_restart_syscall : registers.orig_rax;
    registers.rip -= kInstructionBytes;
  }
  registers.orig_rax = -1;
  return registers;
}

}  // namespace

const unsigned kStackRegister = 7;
const std::vector<int> kRegisterSets{NT_PRSTATUS, NT_FPREGSET, NT_X86_XSTATE};
const std::string_view kSignalReturnCode("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
const bool kSignalReturnIsInVdso = false;
const std::uint32_t kThreadOffsetRelocation = R_X86_64_TPOFF64;
const bool kThreadLocalsLieAbove = false;

Tracee::Stop stop(const Tracee& thread, ThreadState& state) {
  const Tracee::Stop stopped = thread.stop();
  if (stopped != Tracee::Stop::interrupt) return stopped;
  auto registers = thread.get<Registers>(NT_PRSTATUS);
  const auto number = static_cast<long>(registers.orig_rax);
  if (static_cast<long>(registers.rax) == -EINTR && fails_at_a_stop(number)) {
    registers.rax = kRestartUnlessHandled;
    thread.put(NT_PRSTATUS, registers);
  }
  state = {registers, registers.rip, registers.rsp, registers.fs_base};
  if (number >= 0) state.system_call = {number, registers.rsi};
  return stopped;
}

Call prepare_call(const Tracee& thread, const ThreadState& state, std::uint64_t function, const std::string& text,
                  std::uint64_t number, std::uint64_t signal_return) {
  Call call{state.registers, 0, {}, signal_return, thread.signal_mask(), thread.register_set(NT_X86_XSTATE)};
  if (call.vectors.empty()) throw std::runtime_error("cannot reach its vector registers");
  const std::string vectors = vectors_for_frame(call.vectors);
  const std::uint64_t top = state.stack_pointer - kRedZone;
  const std::uint64_t text_at = top - text.size() - 1;
  const std::uint64_t vectors_at = (text_at - vectors.size()) & ~std::uint64_t{63};
  const std::uint64_t frame_at = (vectors_at - sizeof(ucontext_t)) & ~std::uint64_t{15};
  const std::uint64_t bottom = frame_at - sizeof signal_return;
  const ucontext_t frame = frame_for(rewound(state.registers, false), call.signal_mask, vectors_at);

  call.stack_at = bottom;
  call.stack.resize(top - bottom);
  std::memcpy(call.stack.data(), &signal_return, sizeof signal_return);
  std::memcpy(&call.stack[frame_at - bottom], &frame, sizeof frame);
  vectors.copy(&call.stack[vectors_at - bottom], vectors.size());
  text.copy(&call.stack[text_at - bottom], text.size());
  call.registers.rip = function;
  call.registers.rsp = bottom;
  call.registers.rdi = text_at;
  call.registers.rsi = number;
  call.registers.rax = 0;
  call.registers.orig_rax = -1;
  call.registers.eflags &= ~kDirectionFlag;
  return call;
}

bool is_returning(const Registers& registers, const Call& call) {
  return registers.orig_rax == SYS_rt_sigreturn && registers.rsp == call.registers.rsp + sizeof(std::uint64_t);
}

void put_back(const Tracee& thread, const ThreadState& state, const Call& call) {
  thread.put_register_set(NT_X86_XSTATE, call.vectors);
  thread.set_signal_mask(call.signal_mask);
  thread.put(NT_PRSTATUS, rewound(state.registers, true));
  // Now the kernel decides between restarting the call and running a handler, as it would have at first.
  if (thread.stop_again() == Tracee::Stop::interrupt) thread.put(NT_PRSTATUS, state.registers);
}

}  // namespace memtrace::agent::machine

#endif
