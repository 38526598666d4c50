// libunwind, loaded and tamed so that it cannot harm the program.
#pragma once

#include <array>

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime {

class Unwinder {
  static constexpr std::size_t kOwnFrames = 16;

 public:
  using Buffer = std::array<void*, layout::kMaxStackDepth + kOwnFrames>;

  // Call once, outside the loader. Without libunwind, every stack is its innermost frame alone.
  bool load();

  // The stack from `caller`, a return address into the program, outward. Inlined, as each frame of ours costs time.
  [[gnu::always_inline]] RawStack capture(Buffer& buffer, void* caller) const {
    const auto depth = static_cast<std::size_t>(backtrace_ ? backtrace_(buffer.data(), buffer.size()) : 0);
    for (std::size_t first = 0; first < depth && first < kOwnFrames; ++first) {
      if (buffer[first] != caller) continue;
      const bool cut = depth - first > layout::kMaxStackDepth;
      return {{&buffer[first], cut ? layout::kMaxStackDepth : depth - first}, cut};
    }
    buffer[1] = caller;
    return {{&buffer[1], 1}, true};
  }

 private:
  int (*backtrace_)(void** addresses, int size) = nullptr;
};

}  // namespace memtrace::runtime
