#if defined(__aarch64__)

#include <elf.h>
#include <sys/ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <sstream>

#include "agent/inject/fragile_calls.h"
#include "agent/inject/machine.h"
#include "share/lib/os/clock.h"

namespace memtrace::agent::machine {
namespace {

using Stop = Tracee::Stop;

constexpr std::uint64_t kInstructionBytes = 4;
constexpr std::string_view kCallInstruction("\x01\0\0\xd4", kInstructionBytes);  // svc #0
constexpr int kNumber = 8;                                                       // the register that names the call
constexpr int kArguments = 6;
constexpr int kLink = 30;
constexpr std::uint64_t kBranchType = 3 << 10;  // of pstate: the next instruction must be a landing pad
constexpr int kNoCall = -1;

// Register sets that old headers lack.
constexpr int kCallNumberSet = 0x404;
constexpr int kScalableSet = 0x405;
constexpr int kStreamingSet = 0x40b;
constexpr int kMatrixSet = 0x40c;
constexpr int kGuardedStackSet = 0x410;

// How ptrace begins the three scalable sets.
struct ScalableHeader {
  std::uint32_t size, most_size;
  std::uint16_t vector_bytes, most_vector_bytes, has_registers : 1, other_flags : 15, unused;
};
// How a signal frame begins each record.
struct Record {
  std::uint32_t mark, size;
};
struct PlainVectors {
  Record record{0x4650'8001, sizeof(PlainVectors)};
  std::uint32_t status, control;
  std::array<__uint128_t, 32> registers;
};
struct ScalableVectors {
  Record record;
  std::uint16_t vector_bytes;
  std::array<std::uint16_t, 3> unused;
};
constexpr std::uint32_t kScalableMark = 0x5356'4501;
constexpr std::uint16_t kLongestVector = 96;  // of which a frame's usual room holds all

struct SignalFrame {
  siginfo_t unused;
  ucontext_t context;
};

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool is_call_at(const Tracee& thread, std::uint64_t address) try {
  return thread.read(address, kInstructionBytes) == kCallInstruction;
} catch (const std::exception&) {
  return false;
}

// The registers with which it waits in a system call, if it does. One that we have just let go takes a moment.
std::optional<Registers> waiting_with(const Tracee& thread) {
  std::string line = thread.waits_in();
  for (int tries = 0; tries < 3 && line.starts_with("running"); ++tries) {
    usleep(50);
    line = thread.waits_in();
  }
  std::istringstream words(line);
  Registers registers{};
  words >> registers.regs[kNumber] >> std::hex;
  for (int argument = 0; argument < kArguments; ++argument) words >> registers.regs[argument];
  if (!(words >> registers.sp >> registers.pc)) return std::nullopt;
  registers.pc -= kInstructionBytes;
  return registers;
}

// The failure has taken the first argument's place, so the call can be made again only if it was seen `before`.
void keep_from_eintr(const Tracee& thread, Registers& registers, const Registers& before) {
  const bool is_same_call = registers.regs[kNumber] == before.regs[kNumber] && registers.sp == before.sp &&
                            registers.pc == before.pc + kInstructionBytes &&
                            std::equal(&registers.regs[1], &registers.regs[kArguments], &before.regs[1]);
  if (static_cast<long>(registers.regs[0]) != -EINTR || !is_same_call ||
      !fails_at_a_stop(static_cast<long>(registers.regs[kNumber])))
    return;
  registers.regs[0] = before.regs[0];
  registers.pc = before.pc;
  thread.put(NT_PRSTATUS, registers);
}

bool may_sleep_for_a_time(const Registers& registers) {
  const std::uint64_t number = registers.regs[kNumber];
  return number == SYS_nanosleep || number == SYS_clock_nanosleep || (number == SYS_futex && registers.regs[3] != 0);
}

bool can_call(const Tracee& thread) {
  const auto scalable = thread.get<ScalableHeader>(kScalableSet);
  return (scalable.has_registers == 0 || scalable.vector_bytes <= kLongestVector) &&
         thread.get<ScalableHeader>(kStreamingSet).has_registers == 0 &&
         thread.get<ScalableHeader>(kMatrixSet).size <= sizeof(ScalableHeader) &&
         (thread.get<std::uint64_t>(kGuardedStackSet) & 1) == 0;
}

// A thread that is not using SVE now has only the plain registers.
std::string scalable_registers(const Tracee& thread) {
  const auto header = thread.get<ScalableHeader>(kScalableSet);
  return header.has_registers == 0 ? "" : thread.register_set(kScalableSet).substr(0, header.size);
}

std::string vectors_for_frame(const Tracee& thread) {
  const auto plain = thread.get<user_fpsimd_struct>(NT_FPREGSET);
  PlainVectors saved{.status = plain.fpsr, .control = plain.fpcr, .registers = {}};
  std::ranges::copy(plain.vregs, saved.registers.begin());
  const std::string scalable = scalable_registers(thread);
  if (scalable.empty()) return bytes_of(saved);
  // 32 vectors, then 17 predicates of an eighth of their length, in both layouts.
  const std::uint16_t length = thread.get<ScalableHeader>(kScalableSet).vector_bytes;
  const std::uint32_t size = (32 * length + 17 * length / 8 + 15) & ~15U;
  const ScalableVectors start{{kScalableMark, static_cast<std::uint32_t>(sizeof start + size)}, length, {}};
  return bytes_of(saved) + bytes_of(start) + scalable.substr(sizeof(ScalableHeader), size);
}

}  // namespace

const unsigned kStackRegister = 31;
const std::vector<int> kRegisterSets{NT_PRSTATUS, NT_FPREGSET, kScalableSet};
const std::string_view kSignalReturnCode("\x68\x11\x80\xd2\x01\0\0\xd4", 8);
const bool kSignalReturnIsInVdso = true;
const std::uint32_t kThreadOffsetRelocation = R_AARCH64_TLS_TPREL;
const bool kThreadLocalsLieAbove = true;

// The kernel has put an interrupted call back before its instruction already.
Stop stop(const Tracee& thread, ThreadState& state) {
  const std::optional<Registers> before = waiting_with(thread);
  Stop stopped = thread.stop();
  if (stopped != Stop::interrupt) return stopped;
  auto registers = thread.get<Registers>(NT_PRSTATUS);
  // But only as the thread goes on does it turn a sleep into the call that finishes one. So let it do that first.
  if (may_sleep_for_a_time(registers) && is_call_at(thread, registers.pc)) {
    stopped = thread.run_to_system_call(os::now_s() + Tracee::kStopS);
    if (stopped == Stop::system_call) stopped = thread.stop_again();
    if (stopped != Stop::interrupt) return stopped;
    registers = thread.get<Registers>(NT_PRSTATUS);
  }
  const bool is_in_call = is_call_at(thread, registers.pc) || is_call_at(thread, registers.pc - kInstructionBytes);
  if (before) keep_from_eintr(thread, registers, *before);
  state = {registers, registers.pc, registers.sp, thread.get<std::uint64_t>(NT_ARM_TLS), {}, can_call(thread)};
  if (is_in_call) state.system_call = {static_cast<long>(registers.regs[kNumber]), registers.regs[1]};
  return stopped;
}

Call prepare_call(const Tracee& thread, const ThreadState& state, std::uint64_t function, const std::string& text,
                  std::uint64_t number, std::uint64_t signal_return) {
  const std::uint64_t text_at = state.stack_pointer - text.size() - 1;
  const std::uint64_t frame_at = (text_at - sizeof(SignalFrame)) & ~std::uint64_t{15};
  Call call{state.registers, frame_at, {}, signal_return, thread.signal_mask(), scalable_registers(thread)};
  if (call.vectors.empty()) call.vectors = thread.register_set(NT_FPREGSET);

  SignalFrame frame{};
  frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;  // refused, so the thread's signal stack stays as it is
  std::memcpy(&frame.context.uc_sigmask, &call.signal_mask, sizeof call.signal_mask);
  mcontext_t& saved = frame.context.uc_mcontext;
  std::ranges::copy(state.registers.regs, saved.regs);
  std::tie(saved.sp, saved.pc, saved.pstate) = std::tie(state.registers.sp, state.registers.pc, state.registers.pstate);
  vectors_for_frame(thread).copy(reinterpret_cast<char*>(saved.__reserved), sizeof saved.__reserved);
  call.stack = bytes_of(frame);
  call.stack.resize(text_at - frame_at);
  call.stack += text + '\0';

  call.registers.pc = function;
  call.registers.sp = frame_at;
  call.registers.regs[0] = text_at;
  call.registers.regs[1] = number;
  call.registers.regs[kLink] = signal_return;
  call.registers.pstate &= ~kBranchType;
  return call;
}

bool is_returning(const Registers& registers, const Call& call) {
  return registers.regs[kNumber] == SYS_rt_sigreturn && registers.sp == call.stack_at;
}

void put_back(const Tracee& thread, const ThreadState& state, const Call& call) {
  // At this stop the kernel keeps one register from us, so the return is skipped. Should we die, it is made again.
  auto returning = thread.get<Registers>(NT_PRSTATUS);
  returning.pc = call.signal_return;
  thread.put(NT_PRSTATUS, returning);
  thread.put(kCallNumberSet, kNoCall);
  if (thread.stop_again() != Stop::interrupt) return;
  thread.put_register_set(call.vectors.size() == sizeof(user_fpsimd_struct) ? NT_FPREGSET : kScalableSet, call.vectors);
  thread.set_signal_mask(call.signal_mask);
  thread.put(NT_PRSTATUS, state.registers);
  if (!is_call_at(thread, state.program_counter)) return;
  // A signal that came meanwhile must find the thread in its call, or it would not end a pause or a sleep.
  bool is_signalled = false;
  const Stop entered = thread.run_to_system_call(os::now_s() + Tracee::kStopS, [&] {
    is_signalled = true;
    thread.hold_signals(call.signal_mask);
  });
  thread.set_signal_mask(call.signal_mask);
  // Without one, it must not be let go from here, as that too would interrupt the call.
  if (entered != Stop::system_call || is_signalled || thread.stop_again() != Stop::interrupt) return;
  auto registers = thread.get<Registers>(NT_PRSTATUS);
  keep_from_eintr(thread, registers, state.registers);
}

}  // namespace memtrace::agent::machine

#endif
