#include "runtime/hooks/heap_hooks.h"

#include <cstring>

#include "runtime/record/failures.h"
#include "runtime/record/hot_recorder.h"
#include "runtime/start/startup.h"

namespace memtrace::runtime::hooks {
namespace {

struct Request {
  const char* call;
  std::size_t size;
  void* caller;
};

[[gnu::cold, gnu::noinline]] void* refused(const char* call, std::size_t size, void* caller) {
  if (errno == ENOMEM) record_failure(MemoryKind::heap, call, size, ENOMEM, caller);
  return nullptr;
}

[[gnu::always_inline]] inline void* noting_failure(const Request& request, void* block) {
  if (block == nullptr && request.size != 0) [[unlikely]]
    return refused(request.call, request.size, request.caller);
  return block;
}

std::size_t product(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// The fast paths jump here, so the return address is the program's.
constexpr FastFunctions kNoticing{
    [](std::size_t size) noexcept {
      return noting_failure({"malloc", size, __builtin_return_address(0)}, next.malloc(size));
    },
    [](std::size_t count, std::size_t size) noexcept {
      return noting_failure({"calloc", product(count, size), __builtin_return_address(0)}, next.calloc(count, size));
    },
    [](void* block, std::size_t size) noexcept {
      return noting_failure({"realloc", size, __builtin_return_address(0)}, next.realloc(block, size));
    }};

// A program may lower its own limits at any time.
void watch_limits() {
  if (this_thread.records++ % 128 == 0 && fast.malloc == next.malloc && memory_is_limited()) fast = kNoticing;
}

// Flattened at link time, since each frame of ours is one more to unwind.
template <typename Allocate>
[[gnu::noinline, gnu::flatten]] void* weigh_and_record(const char* call, std::size_t size, void* caller,
                                                       const void* frame, Allocate allocate) {
  const Request request{call, size, caller};
  if (!has_started()) [[unlikely]] {
    if (!resolve_next()) return early_allocate(size);
    if (!this_thread.busy) start_from_allocation(caller);
    if (!has_started()) return allocate();
  }
  this_thread.notice_jump(frame);
  if (this_thread.busy || (this_thread.in_allocator && is_nested_call(caller))) return allocate();
  const float weight = weigh_allocation(size, caller);
  if (weight == 0) return noting_failure(request, allocate());

  if (weight != 1 || recording_settings().sampling != layout::Sampling::exact) watch_limits();  // or no call is fast
  this_thread.in_allocator = true;
  void* block = allocate();
  this_thread.in_allocator = false;
  if (block != nullptr) record_allocation(block, size, weight, caller, frame);
  return noting_failure(request, block);
}

// Calls the real allocator through `allocate`, for an allocation that the sampler did not skip.
template <typename Allocate>
[[gnu::always_inline]] inline void* consider(const Request& request, Allocate allocate) {
  const void* frame = __builtin_frame_address(0);
  if (HotBlocks* blocks = hot::blocks()) {
    if (const HotSite* site = hot::site_at(*blocks, frame, request.caller, request.size)) {
      this_thread.in_allocator = true;
      void* block = allocate();
      this_thread.in_allocator = false;
      if (block != nullptr) hot::record(*blocks, *site, block, request.size);
      return noting_failure(request, block);
    }
    if (this_thread.sampler.skips_into_next_leg(request.size)) return noting_failure(request, allocate());
  }
  return weigh_and_record(request.call, request.size, request.caller, frame, allocate);
}

template <typename Allocate>
[[gnu::always_inline]] inline void* sample(const Request& request, Allocate allocate) {
  return this_thread.sampler.skips(request.size) ? noting_failure(request, allocate()) : consider(request, allocate);
}

[[gnu::noinline]] void* move_early_block(void* block, std::size_t size, void* caller) {
  void* moved = slow::malloc(size, caller);
  if (moved != nullptr) std::memcpy(moved, block, std::min(early_size(block), size));
  return moved;
}

[[gnu::noinline]] void free_in_full(void* block) {
  if (early_size(block) != 0) return;
  record_free(block);
  next.free(block);
}

// Out of line, so that the commonest case saves no registers.
[[gnu::noinline]] void free_if_hot(HotBlocks& blocks, void* block) {
  layout::HotSlot* slot = hot::slot_holding(blocks, block);
  if (slot == nullptr) return free_in_full(block);
  if (hot::has_passed_peak()) hot::note_peak();
  hot::release(blocks, *slot);
  next.free(block);
}

}  // namespace

void* slow::malloc(std::size_t size, void* caller) {
  return consider({"malloc", size, caller}, [=] { return next.malloc(size); });
}

void* slow::calloc(std::size_t count, std::size_t size, void* caller) {
  return consider({"calloc", product(count, size), caller}, [=] { return next.calloc(count, size); });
}

// Counts as a free and an allocation.
void* slow::realloc(void* block, std::size_t size, void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  HotBlocks* blocks = hot::blocks();
  layout::HotBlock was_hot{};
  Block old;
  old.key = 0;
  if (layout::HotSlot* slot = blocks == nullptr ? nullptr : hot::slot_holding(*blocks, block)) {
    was_hot = slot->held;
    if (hot::has_passed_peak() && size < static_cast<std::size_t>(was_hot.size())) hot::note_peak();
    hot::release(*blocks, *slot);
  } else if (may_be_recorded(block)) {
    if (early_size(block) != 0) return move_early_block(block, size, caller);
    record_free(block, &old);
  }
  void* moved = sample({"realloc", size, caller}, [=] { return next.realloc(block, size); });
  if (moved != nullptr || size == 0) [[likely]]
    return moved;
  if (was_hot.word != 0) old = {address, static_cast<std::uint64_t>(was_hot.size()), 1, StackId(was_hot.stack())};
  if (old.key != 0) undo_free(old);
  return nullptr;
}

void slow::free(void* block) {
  HotBlocks* blocks = hot::blocks();
  if (blocks == nullptr) return free_in_full(block);
  layout::HotSlot* slot = hot::last_slot(*blocks, block);
  if (slot == nullptr || hot::has_passed_peak()) return free_if_hot(*blocks, block);
  hot::release(*blocks, *slot);
  next.free(block);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size, void* caller) {
  int error = ENOMEM;
  sample({"posix_memalign", size, caller}, [&] {
    error = next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  return error;
}

void* aligned_alloc(std::size_t alignment, std::size_t size, void* caller) {
  return sample({"aligned_alloc", size, caller}, [=] { return next.aligned_alloc(alignment, size); });
}

void* memalign(std::size_t alignment, std::size_t size, void* caller) {
  return sample({"memalign", size, caller}, [=] { return next.memalign(alignment, size); });
}

void* valloc(std::size_t size, void* caller) {
  return sample({"valloc", size, caller}, [=] { return next.valloc(size); });
}

void* pvalloc(std::size_t size, void* caller) {
  return sample({"pvalloc", size, caller}, [=] { return next.pvalloc(size); });
}

}  // namespace memtrace::runtime::hooks
