// The allocator hooks. Each fast path is one test and a jump to the real function; the rest is out of line.
// They are inlined into their exports, so that the return address is the program's.
#pragma once

#include "runtime/hooks/next.h"
#include "runtime/record/recorder.h"

namespace memtrace::runtime::hooks {
namespace slow {

void* malloc(std::size_t size, void* caller);
void* calloc(std::size_t count, std::size_t size, void* caller);
void* realloc(void* block, std::size_t size, void* caller);
void free(void* block);

}  // namespace slow

[[gnu::always_inline]] inline bool may_be_recorded(void* block) {
  return __builtin_expect(filters[BlockSet::heap].first_passes(reinterpret_cast<std::uintptr_t>(block)), 0);
}

[[gnu::always_inline]] inline void* malloc(std::size_t size) {
  if (this_thread.sampler.skips(size)) [[likely]]
    return fast.malloc(size);
  return slow::malloc(size, __builtin_return_address(0));
}

// A product that overflows fails in the real calloc, whichever path it takes.
[[gnu::always_inline]] inline void* calloc(std::size_t count, std::size_t size) {
  if (this_thread.sampler.skips(count * size)) [[likely]]
    return fast.calloc(count, size);
  return slow::calloc(count, size, __builtin_return_address(0));
}

[[gnu::always_inline]] inline void* realloc(void* block, std::size_t size) {
  if (!may_be_recorded(block) && this_thread.sampler.skips(size)) [[likely]]
    return fast.realloc(block, size);
  return slow::realloc(block, size, __builtin_return_address(0));
}

[[gnu::always_inline]] inline void* reallocarray(void* block, std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes)) return realloc(block, bytes);
  errno = ENOMEM;
  return nullptr;
}

[[gnu::always_inline]] inline void free(void* block) { may_be_recorded(block) ? slow::free(block) : next.free(block); }

int posix_memalign(void** block, std::size_t alignment, std::size_t size, void* caller);
void* aligned_alloc(std::size_t alignment, std::size_t size, void* caller);
void* memalign(std::size_t alignment, std::size_t size, void* caller);
void* valloc(std::size_t size, void* caller);
void* pvalloc(std::size_t size, void* caller);

}  // namespace memtrace::runtime::hooks
