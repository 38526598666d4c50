// The functions that the program would have called without us: glibc's, or another allocator's.
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/hooks/hook_table.h"

namespace memtrace::runtime {

struct NextFunctions {
  void* (*malloc)(size_t);
  void (*free)(void*);
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define MEMTRACE_POINTER(name, group, Result, parameters, body) Result(*name) parameters;
  MEMTRACE_HOOKS(MEMTRACE_POINTER)
#undef MEMTRACE_POINTER
};

// Until `resolve_next` has run, only `free` and the mapping functions can be called.
[[gnu::visibility("hidden")]] extern NextFunctions next;

// What the fast paths jump to: the same three, or, once memory is limited, wrappers that notice a failure.
struct FastFunctions {
  decltype(NextFunctions::malloc) malloc;
  decltype(NextFunctions::calloc) calloc;
  decltype(NextFunctions::realloc) realloc;
};
[[gnu::visibility("hidden")]] extern FastFunctions fast;

// For a runtime that is injected, where RTLD_NEXT would miss an allocator that comes before libc.
void adopt_next(const NextFunctions& functions);

// False while the lookup is under way, since dlsym may allocate. Such allocations go to `early_allocate`.
bool resolve_next();

// Zeroed memory that is never reused.
void* early_allocate(std::size_t size);
// The block's size, or 0 if it did not come from `early_allocate`.
std::size_t early_size(const void* block);

// Whether the address is in the allocator's own library, whose mappings are the heap and must not count twice.
bool is_in_allocator(const void* address);

// Whether a call from here could be the allocator's, as it builds one call out of others that we hook. glibc's never
// do.
bool is_nested_call(const void* caller);

}  // namespace memtrace::runtime
