#include "runtime/hooks/heap_hooks.h"

#include <cstring>

#include "runtime/start/startup.h"

namespace memtrace::runtime::hooks {
namespace {

// Calls the real allocator through `allocate`, for an allocation that the sampler did not skip.
template <typename Allocate>
[[gnu::always_inline]] inline void* consider(std::size_t size, void* caller, Allocate allocate) {
  if (!has_started) [[unlikely]] {
    if (!resolve_next()) return early_allocate(size);
    if (!this_thread.busy) start_from_allocation(caller);
    if (!has_started) return allocate();
  }
  if (this_thread.busy) return allocate();
  const float weight = weigh_allocation(size);
  if (weight == 0) return allocate();

  this_thread.busy = true;  // the allocator may build this call out of others that we hook
  void* block = allocate();
  this_thread.busy = false;
  if (block != nullptr) record_allocation(block, size, weight, caller);
  return block;
}

template <typename Allocate>
[[gnu::always_inline]] inline void* sample(std::size_t size, void* caller, Allocate allocate) {
  return this_thread.sampler.skips(size) ? allocate() : consider(size, caller, allocate);
}

}  // namespace

// Flattened at link time, since each frame of ours is one more to unwind.
[[gnu::flatten]] void* slow::malloc(std::size_t size, void* caller) {
  return consider(size, caller, [=] { return next.malloc(size); });
}

void* slow::calloc(std::size_t count, std::size_t size, void* caller) {
  return consider(count * size, caller, [=] { return next.calloc(count, size); });
}

// Counts as a free and an allocation.
void* slow::realloc(void* block, std::size_t size, void* caller) {
  if (const std::size_t old_size = early_size(block)) {
    void* moved = slow::malloc(size, caller);
    if (moved != nullptr) std::memcpy(moved, block, std::min(old_size, size));
    return moved;
  }
  Block old{};
  const bool was_recorded = may_be_recorded(block) && record_free(block, &old);
  void* moved = sample(size, caller, [=] { return next.realloc(block, size); });
  if (moved == nullptr && size != 0 && was_recorded) undo_free(old);
  return moved;
}

void slow::free(void* block) {
  if (early_size(block) != 0) return;
  record_free(block);
  next.free(block);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size, void* caller) {
  int error = ENOMEM;
  sample(size, caller, [&] {
    error = next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  return error;
}

void* aligned_alloc(std::size_t alignment, std::size_t size, void* caller) {
  return sample(size, caller, [=] { return next.aligned_alloc(alignment, size); });
}

void* memalign(std::size_t alignment, std::size_t size, void* caller) {
  return sample(size, caller, [=] { return next.memalign(alignment, size); });
}

void* valloc(std::size_t size, void* caller) {
  return sample(size, caller, [=] { return next.valloc(size); });
}

void* pvalloc(std::size_t size, void* caller) {
  return sample(size, caller, [=] { return next.pvalloc(size); });
}

}  // namespace memtrace::runtime::hooks
