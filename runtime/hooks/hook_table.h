// Every hook, in one row that yields its pointer to the real function, its export, and its binding after an attach.
// malloc and free are written by hand in each place, and C++'s operators have their own rows.
// dlopen is not here: wrapped, it would search our RUNPATH instead of its caller's.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>

namespace memtrace::runtime {

enum class HookGroup : std::uint8_t {
  heap,     // an attach binds all or none, since seeing some of the frees would invent leaks
  mapping,  // hidden from dlsym, because MPI patches whichever of these that finds
  process,
  signals,  // an attach leaves them alone, as the handlers are installed by then
};

}  // namespace memtrace::runtime

#define MEMTRACE_CALLER __builtin_return_address(0)

// Its name, group, result and parameters, and the call of its body in namespace `hooks`.
#define MEMTRACE_HOOKS(X)                                                                                              \
  X(calloc, heap, void*, (size_t count, size_t size), calloc(count, size))                                             \
  X(realloc, heap, void*, (void* block, size_t size), realloc(block, size))                                            \
  X(reallocarray, heap, void*, (void* block, size_t count, size_t size), reallocarray(block, count, size))             \
  X(posix_memalign, heap, int, (void** block, size_t alignment, size_t size),                                          \
    posix_memalign(block, alignment, size, MEMTRACE_CALLER))                                                           \
  X(aligned_alloc, heap, void*, (size_t alignment, size_t size), aligned_alloc(alignment, size, MEMTRACE_CALLER))      \
  X(memalign, heap, void*, (size_t alignment, size_t size), memalign(alignment, size, MEMTRACE_CALLER))                \
  X(valloc, heap, void*, (size_t size), valloc(size, MEMTRACE_CALLER))                                                 \
  X(pvalloc, heap, void*, (size_t size), pvalloc(size, MEMTRACE_CALLER))                                               \
  X(mmap, mapping, void*, (void* address, size_t size, int protection, int flags, int file, off_t offset),             \
    mmap(address, size, protection, flags, file, offset, MEMTRACE_CALLER))                                             \
  X(mmap64, mapping, void*, (void* address, size_t size, int protection, int flags, int file, off_t offset),           \
    mmap(address, size, protection, flags, file, offset, MEMTRACE_CALLER))                                             \
  X(munmap, mapping, int, (void* address, size_t size), munmap(address, size))                                         \
  X(mremap, mapping, void*, (void* address, size_t size, size_t new_size, int flags, void* target),                    \
    mremap(address, size, new_size, flags, target, MEMTRACE_CALLER))                                                   \
  X(mprotect, process, int, (void* address, size_t size, int protection),                                              \
    mprotect(address, size, protection, MEMTRACE_CALLER))                                                              \
  X(pthread_create, process, int, (pthread_t * thread, const pthread_attr_t* given, void* (*run)(void*), void* data),  \
    create_thread(thread, given, {run, data}, MEMTRACE_CALLER))                                                        \
  X(sigaltstack, signals, int, (const stack_t* stack, stack_t* old), set_signal_stack(stack, old))                     \
  X(sigaction, signals, int, (int number, const struct sigaction* action, struct sigaction* old),                      \
    set_action(number, action, old))                                                                                   \
  X(__sigaction, signals, int, (int number, const struct sigaction* action, struct sigaction* old),                    \
    set_action(number, action, old))                                                                                   \
  X(signal, signals, sighandler_t, (int number, sighandler_t handler), set_handler(next.signal, number, handler))      \
  X(bsd_signal, signals, sighandler_t, (int number, sighandler_t handler),                                             \
    set_handler(next.bsd_signal, number, handler))                                                                     \
  X(ssignal, signals, sighandler_t, (int number, sighandler_t handler), set_handler(next.ssignal, number, handler))    \
  X(sysv_signal, signals, sighandler_t, (int number, sighandler_t handler),                                            \
    set_bare_handler(next.sysv_signal, number, handler))                                                               \
  X(__sysv_signal, signals, sighandler_t, (int number, sighandler_t handler),                                          \
    set_bare_handler(next.__sysv_signal, number, handler))                                                             \
  X(sigset, signals, sighandler_t, (int number, sighandler_t handler), set_bare_handler(next.sigset, number, handler)) \
  X(siginterrupt, signals, int, (int number, int interrupts), set_interrupting(number, interrupts))                    \
  X(dlclose, process, int, (void* handle), dlclose(handle))                                                            \
  X(_exit, process, void, (int status), exit_at_once(status))
