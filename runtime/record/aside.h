// Short-lived threads of our own, for work that a thread of the program's must not do.
// They take none of the program's signals, and what they allocate is not recorded.
#pragma once

#include <cstddef>
#include <type_traits>

namespace memtrace::runtime {

void start_aside(void (*work)());

// Waits for `work`, which gets a copy of the data. False, with the data unchanged, if it did not end within a second:
// it may need a lock that the caller holds, such as the loader's.
bool finish_aside(void (*work)(void* data), void* data, std::size_t size);

template <typename Work>
bool finish_aside(Work& work) {
  static_assert(std::is_trivially_copyable_v<Work>);
  return finish_aside([](void* copy) { (*static_cast<Work*>(copy))(); }, &work, sizeof work);
}

}  // namespace memtrace::runtime
