#include "runtime/unwind/stacks.h"

#include "runtime/bind/loaded_modules.h"

namespace memtrace::runtime::unwind {

constinit thread_local ThreadState this_thread;
constinit Unwinder unwinder;
constinit Python python;

// Each group of Python frames goes just inside the native frame that runs it. A build of Python may have moved part of
// that function elsewhere; then groups are left over, and go outermost.
std::span<const Call> calls_of(const RawStack& stack, Calls& calls) {
  std::size_t used = 0;
  auto script = stack.script.begin();
  const auto add_group = [&] {
    for (bool ended = false; !ended && script != stack.script.end(); ++script) {
      calls[used] = Python::call_of(*script);
      used += calls[used].address != 0 ? 1 : 0;
      ended = script->ends_group != 0;
    }
  };
  LoadedModule module;
  for (void* const returns_to : stack.addresses) {
    const auto address = reinterpret_cast<std::uintptr_t>(returns_to);
    if (python.evaluates_at(address)) add_group();
    if (module.segment_at(address - 1) == nullptr) module = module_at(address - 1);
    calls[used++] = {.module = module, .address = address};
  }
  while (script != stack.script.end()) add_group();
  return std::span(calls).first(used);
}

}  // namespace memtrace::runtime::unwind
