// Gives the return addresses on the calling thread's stack, from the modules' own unwind tables.
// It runs inside malloc: it takes no lock, allocates nothing, loads no library, and leaves no table's pages resident.
// libunwind does all four, and libgcc's unwinder keeps no cache and aborts on a bad table.
#pragma once

#include <array>
#include <atomic>

#include "runtime/ledger/call_table.h"
#include "runtime/unwind/frame_walk.h"
#include "runtime/unwind/stack_memo.h"
#include "runtime/unwind/thread_state.h"

namespace memtrace::runtime::unwind {

// What each side stack keeps between walks. All zero is its starting state.
struct UnwindCache {
  StackPages readable;
  StackMemo* memo;  // made when it is first wanted
  std::uint32_t era;
  std::uint32_t walks;  // until it has a memo
};

class Unwinder {
  static constexpr std::size_t kOwnFrames = 16;

 public:
  using Buffer = std::array<void*, layout::kMaxStackDepth + kOwnFrames>;

  // False if there is no memory for its caches. Every stack is then its innermost frame alone.
  bool load();

  // The stack from `caller`, a return address into the program, outward. Inlined, as each frame of ours costs time.
  [[gnu::always_inline]] RawStack capture(UnwindCache& cache, Buffer& buffer, void* caller) const {
    const std::size_t depth = walk(cache, machine::present_registers(), buffer);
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
                                                    const void* frame) {
    const bool is_fresh = cache.memo != nullptr && cache.era == era_;
    if (const StackMemo::Entry* known = is_fresh ? cache.memo->recall(frame, caller) : nullptr)
      return {std::span(known->addresses).first(known->depth), false, {}};
    const RawStack stack = capture(cache, buffer, caller);
    if (!stack.cut && stack.addresses.size() <= StackMemo::kDepth) count_miss(cache, stack, frame);
    return stack;
  }

  // Walks again, and keeps the words that are read from `frame` outward. False unless those alone give the stack,
  // or as much of it as there is before its cut.
  bool learn(UnwindCache& cache, const RawStack& stack, const void* frame, StackMemo::Entry& entry) const;

  // Other code may now be loaded at the same addresses, and its frames would be misread.
  void count_unload() { ++era_; }

  // How much of its caches is resident. It is at most 6 MiB.
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Shared;

  // Calls `found` with each return address, for as long as that returns true.
  template <typename Seen, typename Found>
  void walk(UnwindCache& cache, const machine::Registers& start, Seen seen, Found found) const;
  std::size_t walk(UnwindCache& cache, const machine::Registers& start, Buffer& buffer) const;
  FrameRule find_rule(std::uintptr_t address, std::uint32_t era) const;
  void count_miss(UnwindCache& cache, const RawStack& stack, const void* frame);

  std::atomic<Shared*> shared_ = nullptr;
  std::atomic<std::uint32_t> era_ = 0;
  std::atomic<std::uint32_t> memos_ = 0;
  std::atomic<std::size_t> lessons_ = 0;
};

}  // namespace memtrace::runtime::unwind
