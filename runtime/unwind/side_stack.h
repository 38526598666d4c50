// Stacks of our own to record on, since unwinding needs more room than a small thread or a coroutine has.
// They are pooled, so their number follows the threads that record at once, not the threads that exist.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/unwind/unwinder.h"

namespace memtrace::runtime::unwind {

class SideStacks {
 public:
  // Calls `work` with the stack's UnwindCache. False if there is no memory for one.
  template <typename Work>
  [[gnu::always_inline]] bool run(Work work) {
    std::uint8_t& slot = this_thread.side_stack;
    while (slots_[slot].busy.exchange(true, std::memory_order_acquire)) try_next(slot);
    Slot& mine = slots_[slot];
    if (mine.top == nullptr) mine.top = make_stack();
    const bool possible = mine.top != nullptr;
    if (possible) {
      machine::memtrace_call_on_stack(&work, &mine.cache, mine.top, [](void* task, void* cache) {
        (*static_cast<Work*>(task))(*static_cast<UnwindCache*>(cache));
      });
    }
    mine.busy.store(false, std::memory_order_release);
    return possible;
  }

 private:
  static constexpr std::size_t kStacks = 64;

  struct alignas(64) Slot {
    std::atomic<bool> busy;
    void* top;
    UnwindCache cache;
  };

  static void* make_stack();
  static void try_next(std::uint8_t& slot);

  std::array<Slot, kStacks> slots_{};
};

}  // namespace memtrace::runtime::unwind
