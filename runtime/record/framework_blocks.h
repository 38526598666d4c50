// Records the blocks that a framework hands out, as a pool's, with the names that it gives them.
#pragma once

#include <string_view>

#include "runtime/layout/region_layout.h"

namespace memtrace::runtime {

struct MemorySpace {
  std::string_view framework;
  std::string_view name;
};

// The label may be empty.
void record_framework_block(const MemorySpace& space, std::string_view label, const void* block, std::size_t size,
                            void* caller);
void record_framework_free(const void* block);

void record_cache_level(const MemorySpace& space, layout::CacheLevel level);
// The framework has given up on an allocation.
void record_cache_refusal(const MemorySpace& space, layout::CacheLevel level, std::size_t size, void* caller);

}  // namespace memtrace::runtime
