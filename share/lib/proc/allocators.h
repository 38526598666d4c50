// The libraries that take the place of glibc's malloc, by how their files' names begin.
#pragma once

#include "runtime/layout/words.h"

namespace memtrace::proc {

inline constexpr layout::Words kAllocatorLibraries = "libjemalloc libtcmalloc libmimalloc libtbbmalloc";

}  // namespace memtrace::proc
