// The part of a ledger that times calls to the operating system, under `--host-sys osrt`.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace::layout {

// Another call is one more name. It must take at most six arguments, all integers or pointers, and return once.
// The first five have hooks of their own.
inline constexpr std::array kOsCallNames{"mmap",
                                         "munmap",
                                         "mremap",
                                         "mprotect",
                                         "pthread_create",
                                         "madvise",
                                         "msync",
                                         "mlock",
                                         "munlock",
                                         "open",
                                         "open64",
                                         "openat",
                                         "openat64",
                                         "creat",
                                         "close",
                                         "read",
                                         "write",
                                         "pread",
                                         "pread64",
                                         "pwrite",
                                         "pwrite64",
                                         "readv",
                                         "writev",
                                         "preadv",
                                         "pwritev",
                                         "lseek",
                                         "lseek64",
                                         "fsync",
                                         "fdatasync",
                                         "ftruncate",
                                         "fallocate",
                                         "sendfile",
                                         "stat",
                                         "fstat",
                                         "lstat",
                                         "fstatat",
                                         "statfs",
                                         "access",
                                         "unlink",
                                         "rename",
                                         "mkdir",
                                         "rmdir",
                                         "readlink",
                                         "opendir",
                                         "fcntl",
                                         "flock",
                                         "ioctl",
                                         "dup",
                                         "dup2",
                                         "pipe",
                                         "fopen",
                                         "fopen64",
                                         "fclose",
                                         "fread",
                                         "fwrite",
                                         "fflush",
                                         "fgets",
                                         "socket",
                                         "connect",
                                         "accept",
                                         "accept4",
                                         "bind",
                                         "listen",
                                         "shutdown",
                                         "send",
                                         "sendto",
                                         "sendmsg",
                                         "recv",
                                         "recvfrom",
                                         "recvmsg",
                                         "getaddrinfo",
                                         "poll",
                                         "ppoll",
                                         "select",
                                         "pselect",
                                         "epoll_wait",
                                         "epoll_pwait",
                                         "epoll_ctl",
                                         "process_vm_readv",
                                         "process_vm_writev",
                                         "sleep",
                                         "usleep",
                                         "nanosleep",
                                         "clock_nanosleep",
                                         "pause",
                                         "sched_yield",
                                         "sigwait",
                                         "sigtimedwait",
                                         "kill",
                                         "fork",
                                         "posix_spawn",
                                         "system",
                                         "wait",
                                         "waitpid",
                                         "waitid",
                                         "getrusage",
                                         "getppid",
                                         "pthread_join",
                                         "pthread_mutex_lock",
                                         "pthread_mutex_trylock",
                                         "pthread_mutex_timedlock",
                                         "pthread_mutex_unlock",
                                         "pthread_cond_wait",
                                         "pthread_cond_timedwait",
                                         "pthread_cond_clockwait",
                                         "pthread_cond_signal",
                                         "pthread_cond_broadcast",
                                         "pthread_rwlock_rdlock",
                                         "pthread_rwlock_wrlock",
                                         "pthread_rwlock_unlock",
                                         "pthread_spin_lock",
                                         "pthread_barrier_wait",
                                         "sem_wait",
                                         "sem_timedwait",
                                         "sem_clockwait",
                                         "sem_post"};
constexpr std::size_t kOsCalls = kOsCallNames.size();
enum class HookedCall : std::uint8_t { mmap, munmap, mremap, mprotect, pthread_create };
constexpr std::size_t kHookedCalls = 5;

// Further threads share the last record, whose thread is 0.
constexpr std::uint32_t kMaxTimedThreads = 1024;
constexpr std::int64_t kSlowCallNs = 1'000'000;

struct CallTimes {
  std::int64_t count;
  std::int64_t total_ns;
  std::int64_t least_ns;
  std::int64_t greatest_ns;
};

struct ThreadCalls {
  std::int32_t thread;
  std::array<CallTimes, kOsCalls> calls;
};

struct SlowCall {
  std::int64_t began_ns;
  std::int64_t ns;
  std::int32_t thread;
  std::uint32_t call;
};

// A ring, which the agent empties at each reading.
struct SlowCalls {
  std::uint64_t count;
  std::array<SlowCall, 1023> ring;
};

}  // namespace memtrace::layout
