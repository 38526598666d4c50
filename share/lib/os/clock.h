// The clocks, in seconds.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <ctime>

namespace memtrace::os {

// CLOCK_MONOTONIC, as in a ledger. Every process on a node shares it.
inline double now_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double unix_time_s() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline double thread_cpu_s() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Of the children that have been waited for.
inline double children_cpu_s() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

// How long a poll may sleep, rounded up so that it never wakes early.
inline std::chrono::milliseconds time_until(double deadline_s) {
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(std::max(0.0, deadline_s - now_s())));
}

}  // namespace memtrace::os
