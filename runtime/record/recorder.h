// Turns the calls that the hooks see into entries in this process's ledger.
// Runs inside malloc and mmap on any thread. It never throws, and keeps errno.
// `caller` is always the hook's return address, and `frame` that of its outermost function which has one.
#pragma once

#include <optional>

#include "runtime/record/session.h"

namespace memtrace::runtime {

// For an allocation that the sampler did not skip: its weight, or 0 if it is not to be recorded.
float weigh_allocation(std::size_t size, const void* caller);
void record_allocation(void* block, std::size_t size, float weight, void* caller, const void* frame);

// Call before the real free: afterwards, another thread may already have the address.
// Returns whether the block was recorded, and then copies it to `freed`, if given.
bool record_free(void* block, Block* freed = nullptr);
void undo_free(const Block& block);

void record_mapping(MemoryKind kind, void* start, std::size_t size, void* caller);
struct Unmapped {
  StackId stack;
  MemoryKind kind;
};
std::optional<Unmapped> record_unmapping(void* start, std::size_t size);
void undo_unmapping(void* start, std::size_t size, StackId stack);

void record_module_unload();

// While it lives, all that this thread allocates is charged to one call of `function`, with no unwinding.
// It must lie on the stack, and one thread at a time may have one.
class SingleCharge {
 public:
  SingleCharge(void* function, void* caller);
  SingleCharge(const SingleCharge&) = delete;
  SingleCharge& operator=(const SingleCharge&) = delete;
  ~SingleCharge() { this_thread.charge_to = outer_; }

 private:
  const RawStack* outer_;
};

}  // namespace memtrace::runtime
