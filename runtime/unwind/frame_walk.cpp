#include "runtime/unwind/frame_walk.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>

#include "runtime/machine/machine.h"

namespace memtrace::runtime::unwind {
namespace {

using Cursor = std::array<std::uintptr_t, 128>;

struct SavedAt {
  static constexpr int kInMemory = 1;
  int type;
  const std::uintptr_t* place;
  std::uintptr_t extra;
};

struct {
  int (*get_context)(ucontext_t*);
  int (*start)(Cursor*, ucontext_t*);
  int (*step)(Cursor*);
  int (*get_register)(Cursor*, int, std::uintptr_t*);
  int (*get_saved_at)(Cursor*, int, SavedAt*);
  int (*is_signal_frame)(Cursor*);
} unw;

std::uintptr_t register_of(Cursor& cursor, int number) {
  std::uintptr_t value = 0;
  unw.get_register(&cursor, number, &value);
  return value;
}

}  // namespace

bool load_frame_walk(void* libunwind) {
  const auto find = [libunwind]<typename Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(dlsym(libunwind, name))) != nullptr;
  };
  return machine::kCallsPushReturnAddress && find(unw.get_context, machine::kLibunwindGetContext) &&
         find(unw.start, MEMTRACE_LIBUNWIND_PREFIX "init_local") && find(unw.step, MEMTRACE_LIBUNWIND_PREFIX "step") &&
         find(unw.get_register, MEMTRACE_LIBUNWIND_PREFIX "get_reg") &&
         find(unw.get_saved_at, MEMTRACE_LIBUNWIND_PREFIX "get_save_loc") &&
         find(unw.is_signal_frame, MEMTRACE_LIBUNWIND_PREFIX "is_signal_frame");
}

bool learn_stack(const void* frame, std::span<void* const> addresses, StackMemo::Entry& entry) {
  constexpr std::size_t kOwnFrames = 16;
  ucontext_t context;
  Cursor cursor;
  if (addresses.size() > entry.addresses.size() || unw.get_context(&context) != 0 || unw.start(&cursor, &context) != 0)
    return false;
  // Above a frame lie the saved frame pointer and the return address, and then the caller's own.
  std::uintptr_t bottom = reinterpret_cast<std::uintptr_t>(frame) + 2 * sizeof(void*);
  for (std::size_t own = 0; register_of(cursor, machine::kStackRegister) != bottom; ++own) {
    if (own == kOwnFrames || unw.step(&cursor) <= 0) return false;
  }

  entry.depth = entry.word_count = 0;
  for (bool has_more = true; has_more;) {
    const std::uintptr_t returns_to = register_of(cursor, machine::kInstructionRegister);
    const std::uintptr_t base = register_of(cursor, machine::kFrameRegister);
    const auto* slot = reinterpret_cast<const std::uintptr_t*>(bottom) - 1;
    SavedAt saved{};
    unw.get_saved_at(&cursor, machine::kFrameRegister, &saved);
    if (*slot != returns_to || entry.word_count + 2 > entry.words.size()) return false;
    entry.words[entry.word_count++] = {slot, returns_to};
    if (entry.depth < addresses.size() && reinterpret_cast<std::uintptr_t>(addresses[entry.depth]) == returns_to) {
      entry.addresses[entry.depth] = addresses[entry.depth];
      ++entry.depth;
    } else if (entry.depth > 0) {
      return false;
    }

    has_more = unw.step(&cursor) > 0;
    if (!has_more) break;
    const std::uintptr_t top = register_of(cursor, machine::kStackRegister);
    if (top <= bottom || unw.is_signal_frame(&cursor) > 0) return false;
    // A frame of varying size is found by its frame pointer. Elsewhere that register holds anything.
    if (base >= bottom && base < top) {
      if (saved.type != SavedAt::kInMemory) return false;
      entry.words[entry.word_count++] = {saved.place, base};
    }
    bottom = top;
  }
  return entry.depth == addresses.size();
}

}  // namespace memtrace::runtime::unwind
