#include "agent/inject/safe_point.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "runtime/layout/libraries.h"
#include "share/lib/os/files.h"

namespace memtrace::agent {
namespace {

using Frame = RemoteProcess::Frame;

constexpr std::uint64_t kStackNeeded = 96 << 10;
constexpr std::size_t kStartFrames = 3;

// Empty for a function that the module does not export, unless it has a full symbol table.
std::string_view function_of(const Frame& frame) {
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name =
      dwfl_module_addrinfo(frame.module.handle, frame.address, &offset, &symbol, nullptr, nullptr, nullptr);
  return name == nullptr || offset >= symbol.st_size ? "" : name;
}

bool may_allocate_under_lock(std::string_view function) {
  return std::ranges::any_of(
      std::array{"alloc", "free", "memalign", "fork", "exit", "dlopen", "dlclose", "dl_", "arena"},
      [&](const char* part) { return function.find(part) != std::string_view::npos; });
}

// libc waits for its own locks with the plain futex call, and for conditions and threads with this one.
bool waits_for_the_program(const machine::SystemCall& call, std::string_view function) {
  if (call.number != SYS_futex) return true;
  return (call.second_argument & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET || function == "syscall" ||
         function.find("pthread_") != std::string_view::npos;
}

}  // namespace

SafePoints::SafePoints(int pid, const RemoteProcess& process)
    : areas_(proc::parse_areas(os::read_file(fmt::format("/proc/{}/maps", pid)).value_or(""))) {
  std::error_code ignored;
  const std::string executable = fs::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  for (const RemoteProcess::Module& module : process.modules()) {
    const std::string name = module.file_name();
    if (layout::kLibc.has_start_of(name) || layout::Words("libpthread [vdso").has_start_of(name)) {
      libc_.push_back(module);
    } else if (layout::kAllocatorLibraries.has_start_of(name) || layout::kLoader.has_start_of(name) ||
               layout::Words("libmemtrace libasan libtsan liblsan libucm").has_start_of(name)) {
      forbidden_.push_back(module);
    } else if (module.path() == executable && module.symbol("malloc") != 0) {
      own_allocator_.push_back(module);
    }
  }
}

bool SafePoints::is_libc(const Frame& frame) const { return std::ranges::count(libc_, frame.module) != 0; }

bool SafePoints::has_room(std::uint64_t stack_pointer) const {
  const auto area = std::ranges::upper_bound(areas_, stack_pointer, {}, &proc::Area::end);
  if (area == areas_.end() || area->start > stack_pointer) return false;
  if (area->path == "[stack]") return stack_pointer - area->start >= 16 << 10;  // it grows, but not for our own write
  // A coroutine's stack may lie in the heap, with nothing to say where it ends.
  const bool has_guard = area != areas_.begin() && (area - 1)->end == area->start && (area - 1)->permissions == "---p";
  return has_guard && stack_pointer - area->start >= kStackNeeded;
}

bool SafePoints::is_safe(const std::vector<Frame>& stack, const machine::ThreadState& thread) const {
  if (stack.empty() || !thread.can_call || !has_room(thread.stack_pointer)) return false;
  for (std::size_t i = 0; i < stack.size(); ++i) {
    const Frame& frame = stack[i];
    const bool in_signal_handler = i > 0 && frame.was_interrupted;
    if (in_signal_handler || std::ranges::count(forbidden_, frame.module) != 0) return false;
    if (std::ranges::count(own_allocator_, frame.module) != 0 && may_allocate_under_lock(function_of(frame)))
      return false;
  }
  // libc may be under the program, where it starts it or a thread. It may be on top, while it waits for the program.
  // Anywhere else it has called back, and may hold a lock.
  const auto program = std::ranges::find_if_not(stack, [this](const Frame& frame) { return is_libc(frame); });
  if (program == stack.end()) return false;
  const auto below = std::find_if(program, stack.end(), [this](const Frame& frame) { return is_libc(frame); });
  if (static_cast<std::size_t>(stack.end() - below) > kStartFrames) return false;
  if (program == stack.begin()) return true;

  const std::string_view called = function_of(*(program - 1));
  const auto& call = thread.system_call;
  if (!call) return program - stack.begin() <= 2 && stack.front().module.file_name().starts_with("[vdso");
  return !called.empty() && !may_allocate_under_lock(called) && waits_for_the_program(*call, called);
}

}  // namespace memtrace::agent
