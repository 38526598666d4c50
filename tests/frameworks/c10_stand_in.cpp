// libc10, for tests that run without PyTorch. With LATER_VERSION, it has none of the functions that we know.
#include "c10_stand_in.h"

extern "C" {
long reports;
}

namespace c10 {

void* alloc_cpu(std::size_t /*size*/) { return nullptr; }

#ifndef LATER_VERSION
void reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t, Device) { ++reports; }
void reportOutOfMemoryToProfiler(std::int64_t, std::size_t, std::size_t, Device) { ++reports; }
#endif

}  // namespace c10
