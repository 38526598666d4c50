// libFuzzer's entry point, built once for each TARGET.
#include <cstdint>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  memtrace::fuzz::TARGET({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
