// What the runtime needs that only glibc has. A program on musl inherits the preload too, and its loader would end it
// over a missing symbol. So these are weak, and there the runtime passes each call on and records nothing.
#pragma once

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <cstdlib>

// What pthread_atfork calls.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(), void* library);

#pragma weak __register_atfork
#pragma weak dladdr1
#pragma weak gnu_get_libc_version
#pragma weak on_exit

namespace memtrace::runtime {

inline bool has_glibc() { return &gnu_get_libc_version != nullptr; }

}  // namespace memtrace::runtime
