// Gives the stack of a call, native and Python. No other room knows unwind tables or CPython.
#pragma once

#include <cstring>

#include "runtime/unwind/python.h"
#include "runtime/unwind/side_stack.h"
#include "runtime/unwind/unwinder.h"

namespace memtrace::runtime::unwind {

#pragma GCC visibility push(hidden)
extern Unwinder unwinder;
extern Python python;
#pragma GCC visibility pop

struct StackBuffer {
  Unwinder::Buffer native;
  Python::Buffer script;
};

// The stack from `caller` outward. If `function` is given, the stack begins inside that.
// With the `frame` of a function inward of `caller`, the stack may be remembered.
[[gnu::always_inline]] inline RawStack capture(UnwindCache& cache, StackBuffer& buffer, void* caller, void* function,
                                               const void* frame = nullptr) {
  RawStack stack = frame != nullptr ? unwinder.recall_or_capture(cache, buffer.native, caller, frame)
                                    : unwinder.capture(cache, buffer.native, caller);
  if (function != nullptr) {
    // The stack lies in the memo, or further on in the buffer.
    std::memmove(&buffer.native[1], stack.addresses.data(), stack.addresses.size_bytes());
    buffer.native[0] = static_cast<char*>(function) + 1;
    stack.addresses = {buffer.native.data(), stack.addresses.size() + 1};
  }
  python.capture(buffer.script, stack);
  return stack;
}

using Calls = std::array<Call, layout::kMaxStackDepth + 1 + std::tuple_size_v<Python::Buffer>>;

// A stack's native and Python frames as one list, each with its module. An old glibc takes the loader's lock for that.
std::span<const Call> calls_of(const RawStack& stack, Calls& calls);

}  // namespace memtrace::runtime::unwind
