// The hooks for anonymous mappings and files in RAM. Every one is recorded, in whole pages.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace memtrace::runtime::hooks {

void* mmap(void* address, std::size_t size, int protection, int flags, int file, off_t offset, void* caller);
int munmap(void* address, std::size_t size);
int mprotect(void* address, std::size_t size, int protection, void* caller);
// `target` is passed on whether or not the program gave one: the flags say if it counts.
void* mremap(void* address, std::size_t size, std::size_t new_size, int flags, void* target, void* caller);

}  // namespace memtrace::runtime::hooks
