// The system's libraries, by how their files' names begin. Before glibc 2.34, its files bear its version.
#pragma once

#include "runtime/layout/words.h"

namespace memtrace::layout {

inline constexpr layout::Words kLibc = "libc.so libc-2.";
inline constexpr layout::Words kLoader = "ld-linux ld-2.";
// They take the place of glibc's malloc.
inline constexpr layout::Words kAllocatorLibraries = "libjemalloc libtcmalloc libmimalloc libtbbmalloc";

}  // namespace memtrace::layout
