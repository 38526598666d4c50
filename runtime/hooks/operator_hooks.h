// C++'s new and delete. Those of libstdc++ call malloc and free, and are seen there. Those of jemalloc, tcmalloc and
// mimalloc do not, so only with such an allocator do we take them over, as calls of its malloc and free.
#pragma once

#include "runtime/hooks/heap_hooks.h"

// Each form, and whether its second argument is an alignment.
#define MEMTRACE_NEW_OPERATORS(X)             \
  X(_Znwm, false)                             \
  X(_Znam, false)                             \
  X(_ZnwmRKSt9nothrow_t, false)               \
  X(_ZnamRKSt9nothrow_t, false)               \
  X(_ZnwmSt11align_val_t, true)               \
  X(_ZnamSt11align_val_t, true)               \
  X(_ZnwmSt11align_val_tRKSt9nothrow_t, true) \
  X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define MEMTRACE_DELETE_OPERATORS(X)     \
  X(_ZdlPv)                              \
  X(_ZdaPv)                              \
  X(_ZdlPvm)                             \
  X(_ZdaPvm)                             \
  X(_ZdlPvRKSt9nothrow_t)                \
  X(_ZdaPvRKSt9nothrow_t)                \
  X(_ZdlPvSt11align_val_t)               \
  X(_ZdaPvSt11align_val_t)               \
  X(_ZdlPvmSt11align_val_t)              \
  X(_ZdaPvmSt11align_val_t)              \
  X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
  X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

namespace memtrace::runtime {

using NewOperator = void* (*)(std::size_t, std::size_t, std::size_t);
using DeleteOperator = void (*)(void*, std::size_t, std::size_t);

struct NextOperators {
  bool taken_over;
#define MEMTRACE_NEW_POINTER(symbol, aligned) NewOperator symbol;
#define MEMTRACE_DELETE_POINTER(symbol) DeleteOperator symbol;
  MEMTRACE_NEW_OPERATORS(MEMTRACE_NEW_POINTER)
  MEMTRACE_DELETE_OPERATORS(MEMTRACE_DELETE_POINTER)
};

[[gnu::visibility("hidden")]] extern NextOperators next_operators;

bool allocator_has_operators(const void* plain_new);

// Unless they are taken over, our exports are withdrawn, so that code loaded later binds as it would without us.
void resolve_operators();

namespace hooks {

[[gnu::always_inline]] inline void* operator_new(const NewOperator& real, bool aligned, std::size_t size,
                                                 std::size_t second, std::size_t third) {
  if (real == nullptr) resolve_next();
  if (next_operators.taken_over) {
    void* block = aligned ? memalign(second, size, __builtin_return_address(0)) : malloc(size);
    if (block != nullptr || real == nullptr) return block;
  }
  return real(size, second, third);  // it also calls the new-handler, and throws
}

[[gnu::always_inline]] inline void operator_delete(const DeleteOperator& real, void* block, std::size_t second,
                                                   std::size_t third) {
  if (real == nullptr) resolve_next();
  next_operators.taken_over ? free(block) : real(block, second, third);
}

}  // namespace hooks
}  // namespace memtrace::runtime
