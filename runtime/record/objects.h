// Records what is not the system's memory: MPI's objects, a pool allocator's blocks, and the program's marks.
#pragma once

#include "runtime/record/session.h"

namespace memtrace::runtime {

// The whole cost of a request that is not recorded.
[[gnu::always_inline]] inline bool skips_request() { return --this_thread.requests_until_sample > 0; }
// For a request that was not skipped: how many it stands for, or 0 if it is not to be recorded.
float weigh_request();

// `function` is the call that made it.
void record_handle(std::uintptr_t handle, float weight, void* function, void* caller);
void record_handle_release(std::uintptr_t handle);
// Keeps a handle's record, if it has one, under another key.
void move_handle_record(std::uintptr_t from, std::uintptr_t to);

void record_pool_block(const void* block, std::size_t size, void* caller);
void record_pool_free(const void* block);
void record_pool_reset(const void* start, std::size_t size);

void record_mark(const char* name);

}  // namespace memtrace::runtime
