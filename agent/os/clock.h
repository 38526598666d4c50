// The two clocks, in seconds.
#pragma once

#include <chrono>

namespace memtrace {

// CLOCK_MONOTONIC, as in a ledger. Every process on a node shares it.
inline double now_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double unix_time_s() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// How long a poll may sleep, rounded up so that it never wakes early.
inline std::chrono::milliseconds time_until(double deadline_s) {
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(std::max(0.0, deadline_s - now_s())));
}

}  // namespace memtrace
