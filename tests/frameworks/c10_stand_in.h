// What PyTorch's caching allocators call in libc10, as c10/core/Allocator.h declares it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  std::int8_t type;
  std::int8_t index;
};

void reportMemoryUsageToProfiler(void* block, std::int64_t size, std::size_t allocated, std::size_t reserved, Device);
void reportOutOfMemoryToProfiler(std::int64_t size, std::size_t allocated, std::size_t reserved, Device);

}  // namespace c10
