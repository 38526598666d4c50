#include "agent/inject/machine.h"

#include <elf.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#if defined(__x86_64__)

#include <cpuid.h>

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

}  // namespace

const bool kCanInject = true;
const std::string_view kSignalReturnCode("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
const std::uint32_t kThreadOffsetRelocation = R_X86_64_TPOFF64;

std::uint64_t program_counter(const Registers& registers) { return registers.rip; }
std::uint64_t stack_pointer(const Registers& registers) { return registers.rsp; }
std::uint64_t thread_pointer(const Registers& registers) { return registers.fs_base; }

std::optional<SystemCall> system_call(const Registers& registers) {
  const auto number = static_cast<long>(registers.orig_rax);
  return number < 0 ? std::nullopt : std::optional(SystemCall{number, registers.rsi});
}

bool keep_from_eintr(Registers& registers) {
  constexpr long kEpollPwait2 = 441;
  constexpr long kIoUringEnter = 426;
  constexpr std::array<long, 20> kFragile{
      SYS_epoll_wait, SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop,   SYS_semtimedop, SYS_io_getevents,
      kIoUringEnter,  SYS_accept,      SYS_accept4,  SYS_recvfrom,        SYS_recvmsg, SYS_recvmmsg,   SYS_sendto,
      SYS_sendmsg,    SYS_sendmmsg,    SYS_read,     SYS_readv,           SYS_write,   SYS_writev};
  if (static_cast<long>(registers.rax) != -EINTR ||
      std::ranges::count(kFragile, static_cast<long>(registers.orig_rax)) == 0)
    return false;
  registers.rax = kRestartUnlessHandled;
  return true;
}

Registers rewound(Registers registers, bool kernel_remembers) {
  constexpr std::size_t kInstructionBytes = 2;
  const auto result = static_cast<long>(registers.rax);
  if (system_call(registers) && (result == kRestart || result == kRestartAlways || result == kRestartUnlessHandled ||
                                 result == kRestartFromBlock)) {
    registers.rax = result == kRestartFromBlock && kernel_remembers ? SYS_restart_syscall : registers.orig_rax;
    registers.rip -= kInstructionBytes;
  }
  registers.orig_rax = -1;
  return registers;
}

Call prepare_call(const Context& interrupted, std::uint64_t function, const std::string& text, std::uint64_t number,
                  std::uint64_t signal_return) {
  const std::string vectors = vectors_for_frame(interrupted.vectors);
  const std::uint64_t top = interrupted.registers.rsp - kRedZone;
  const std::uint64_t text_at = top - text.size() - 1;
  const std::uint64_t vectors_at = (text_at - vectors.size()) & ~std::uint64_t{63};
  const std::uint64_t frame_at = (vectors_at - sizeof(ucontext_t)) & ~std::uint64_t{15};
  const std::uint64_t bottom = frame_at - sizeof signal_return;
  const ucontext_t frame = frame_for(rewound(interrupted.registers, false), interrupted.signal_mask, vectors_at);

  Call call{interrupted.registers, std::string(top - bottom, '\0')};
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

}  // namespace memtrace::agent::machine

#else

namespace memtrace::agent::machine {

const bool kCanInject = false;
const std::string_view kSignalReturnCode;
const std::uint32_t kThreadOffsetRelocation = 0;

std::uint64_t program_counter(const Registers& registers) { return registers.pc; }
std::uint64_t stack_pointer(const Registers& registers) { return registers.sp; }
std::uint64_t thread_pointer(const Registers&) { return 0; }
std::optional<SystemCall> system_call(const Registers&) { return std::nullopt; }
bool keep_from_eintr(Registers&) { return false; }
Registers rewound(Registers registers, bool) { return registers; }
Call prepare_call(const Context&, std::uint64_t, const std::string&, std::uint64_t, std::uint64_t) { return {}; }
bool is_returning(const Registers&, const Call&) { return false; }

}  // namespace memtrace::agent::machine

#endif
