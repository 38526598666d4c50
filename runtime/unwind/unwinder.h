// libunwind, loaded and tamed so that it cannot harm the program.
#pragma once

#include <array>
#include <atomic>

#include "runtime/ledger/call_table.h"
#include "runtime/machine/machine.h"
#include "runtime/unwind/stack_memo.h"
#include "runtime/unwind/thread_state.h"

namespace memtrace::runtime::unwind {

// libunwind's 256 KiB cache of frame layouts. Left to itself, it makes one for each thread, cold, and with malloc.
// Here each side stack has one, and libunwind finds it in what it takes to be thread-local storage.
struct UnwindCache {
  alignas(8) std::array<char, 64> thread_storage;
  void* handle;
  std::uint32_t unloads;
  StackMemo* memo;  // made when it is first wanted
};

class Unwinder {
  static constexpr std::size_t kOwnFrames = 16;

 public:
  using Buffer = std::array<void*, layout::kMaxStackDepth + kOwnFrames>;

  // Call outside the loader. Without libunwind, every stack is its innermost frame alone.
  bool load();

  // The stack from `caller`, a return address into the program, outward. Inlined, as each frame of ours costs time.
  [[gnu::always_inline]] RawStack capture(UnwindCache& cache, Buffer& buffer, void* caller) const {
    this_thread.unwinding_with = &cache;
    if (cache.unloads != unloads_) renew(cache);
    const auto depth = static_cast<std::size_t>(backtrace_ ? backtrace_(buffer.data(), buffer.size()) : 0);
    this_thread.unwinding_with = nullptr;
    for (std::size_t first = 0; first < depth && first < kOwnFrames; ++first) {
      if (buffer[first] != caller) continue;
      const bool cut = depth - first > layout::kMaxStackDepth;
      return {{&buffer[first], cut ? layout::kMaxStackDepth : depth - first}, cut, {}};
    }
    buffer[1] = caller;
    return {{&buffer[1], 1}, true, {}};
  }

  // The same, but faster for the stacks that come most often. `frame` is of a function inward of `caller`.
  [[gnu::always_inline]] RawStack recall_or_capture(UnwindCache& cache, Buffer& buffer, void* caller,
                                                    const void* frame) const {
    const bool is_fresh = cache.memo != nullptr && cache.unloads == unloads_;
    if (const StackMemo::Entry* known = is_fresh ? cache.memo->recall(frame, caller) : nullptr)
      return {std::span(known->addresses).first(known->depth), false, {}};
    const RawStack stack = capture(cache, buffer, caller);
    if (can_walk_ && !stack.cut) count_miss(cache, stack, frame);
    return stack;
  }

  // Other code may now be loaded at the same addresses, and its frames would be misread.
  void count_unload() { ++unloads_; }

 private:
  void renew(UnwindCache& cache) const;
  static void count_miss(UnwindCache& cache, const RawStack& stack, const void* frame);

  std::atomic<std::uint32_t> unloads_ = 0;
  bool can_walk_ = false;
  int (*backtrace_)(void** addresses, int size) = nullptr;
};

}  // namespace memtrace::runtime::unwind
