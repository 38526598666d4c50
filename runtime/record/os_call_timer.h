// Times one call to the operating system, for its thread. It keeps errno.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memtrace::runtime {

// 0 if the call is not to be timed.
std::int64_t begin_os_call();
void end_os_call(std::size_t call, std::int64_t began_ns);

// No destructor does this, since a thread may be cancelled inside the call.
template <typename Call>
auto timed(std::size_t row, Call call) {
  const std::int64_t began_ns = begin_os_call();
  const auto result = call();
  if (began_ns != 0) end_os_call(row, began_ns);
  return result;
}

}  // namespace memtrace::runtime
