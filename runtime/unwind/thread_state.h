// What unwinding keeps for each thread. It is initial-exec TLS, which never allocates, so it must stay small.
#pragma once

#include <cstdint>

namespace memtrace::runtime::unwind {

struct ThreadState {
  std::uint8_t side_stack = 0;  // the one that it had last
};

[[gnu::visibility("hidden")]] extern constinit thread_local ThreadState this_thread;

}  // namespace memtrace::runtime::unwind
