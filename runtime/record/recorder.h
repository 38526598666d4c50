// Turns the calls that the hooks see into entries in this process's ledger.
// Runs inside malloc and mmap on any thread. It never throws, and keeps errno.
// `caller` is always the hook's return address.
#pragma once

#include <optional>

#include "runtime/layout/rank_folder.h"
#include "runtime/ledger/ledger.h"
#include "runtime/record/thread_state.h"
#include "runtime/record/unwinder.h"

namespace memtrace::runtime {

[[gnu::visibility("hidden")]] extern FreeFilter free_filter;

// Until this is called, nothing is recorded. `folder` must stay valid.
void begin_recording(const char* folder, const layout::Orders& orders);

// For kernels that cannot wipe memory on fork.
void leave_parents_ledger();

// Null if this process has no ledger yet.
layout::Header* ledger_header();

// For an allocation that the sampler did not skip: its weight, or 0 if it is not to be recorded.
float weigh_allocation(std::size_t size);
void record_allocation(void* block, std::size_t size, float weight, void* caller);

// Call before the real free: afterwards, another thread may already have the address.
// Returns whether the block was recorded, and then copies it to `freed`, if given.
bool record_free(void* block, Block* freed = nullptr);
void undo_free(const Block& block);

void record_mapping(void* start, std::size_t size, void* caller);
std::optional<StackId> record_unmapping(void* start, std::size_t size);
void undo_unmapping(void* start, std::size_t size, StackId stack);

void record_module_unload();

// While it lives, all that this thread allocates is charged to one call of `function`, with no unwinding.
class SingleCharge {
 public:
  SingleCharge(void* function, void* caller);
  SingleCharge(const SingleCharge&) = delete;
  SingleCharge& operator=(const SingleCharge&) = delete;
  ~SingleCharge() { this_thread.charge_to = outer_; }

 private:
  Unwinder::Buffer buffer_{};
  RawStack stack_;
  const RawStack* outer_;
};

}  // namespace memtrace::runtime
