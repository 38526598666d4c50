/* Calls with which a program talks to memtrace. Without memtrace they do nothing, and there is no library to link
 * (before glibc 2.34, add -ldl). For C and C++; any thread may call them. */
#ifndef MEMTRACE_H
#define MEMTRACE_H

#include <dlfcn.h>
#include <stddef.h>

/* The numbers are fixed for good. */
enum {
  MEMTRACE_CALL_MARK = 1,
  MEMTRACE_CALL_PAUSE = 2,
  MEMTRACE_CALL_RESUME = 3,
  MEMTRACE_CALL_POOL_ALLOC = 4,
  MEMTRACE_CALL_POOL_FREE = 5,
  MEMTRACE_CALL_POOL_RESET = 6,
  MEMTRACE_CALL_REGION_PUSH = 7,
  MEMTRACE_CALL_REGION_POP = 8
};

/* memtrace may attach at any time, so its absence is not remembered for good: only for `retry_after` calls. */
static __inline__ void memtrace_dispatch(int what, const void* pointer, size_t size, unsigned retry_after) {
  typedef void (*Call)(int, const void*, size_t);
  static Call found;
  static __thread unsigned misses;
  Call call = __atomic_load_n(&found, __ATOMIC_RELAXED);
  if (!call) {
    void* symbol;
    if (misses++ % retry_after != 0) return;
    symbol = dlsym(NULL, "memtrace_call"); /* RTLD_DEFAULT, which would need _GNU_SOURCE */
    if (!symbol) {
      dlerror();
      return;
    }
    __builtin_memcpy(&call, &symbol, sizeof call);
    __atomic_store_n(&found, call, __ATOMIC_RELAXED);
  }
  call(what, pointer, size);
}

/* Keeps what every call path holds now, for `memtrace diff --marks A:B`. */
static __inline__ void memtrace_mark(const char* name) { memtrace_dispatch(MEMTRACE_CALL_MARK, name, 0, 1); }

/* In between, the process's new allocations are not recorded. */
static __inline__ void memtrace_pause(void) { memtrace_dispatch(MEMTRACE_CALL_PAUSE, NULL, 0, 1); }
static __inline__ void memtrace_resume(void) { memtrace_dispatch(MEMTRACE_CALL_RESUME, NULL, 0, 1); }

/* Begins a phase on this thread, inside those that it has open. The name is copied. */
static __inline__ void memtrace_region_push(const char* name) {
  memtrace_dispatch(MEMTRACE_CALL_REGION_PUSH, name, 0, 4096);
}

/* Ends the last that this thread began. */
static __inline__ void memtrace_region_pop(void) { memtrace_dispatch(MEMTRACE_CALL_REGION_POP, NULL, 0, 4096); }

/* A pool allocator calls this as it hands out a block. The block is charged to whoever called the allocator. */
static __inline__ void memtrace_pool_alloc(const void* block, size_t size) {
  memtrace_dispatch(MEMTRACE_CALL_POOL_ALLOC, block, size, 4096);
}

/* And this before it takes a block back. */
static __inline__ void memtrace_pool_free(const void* block) {
  memtrace_dispatch(MEMTRACE_CALL_POOL_FREE, block, 0, 4096);
}

/* Or this, to take back every block that starts in the range. */
static __inline__ void memtrace_pool_reset(const void* start, size_t size) {
  memtrace_dispatch(MEMTRACE_CALL_POOL_RESET, start, size, 4096);
}

#endif
