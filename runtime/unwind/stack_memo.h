// Remembers the stacks that allocate most often, so that they need not be unwound each time.
// An unwinder is a function of the words that it reads. A stack is remembered with those words, and is
// recalled only where every one of them still stands. One for each side stack, so it needs no lock.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace memtrace::runtime::unwind {

class StackMemo {
 public:
  static constexpr std::size_t kDepth = 64;
  static constexpr std::size_t kMissesPerLesson = 1021;  // a prime, so that it keeps no step with a loop

  struct Word {
    const std::uintptr_t* place;
    std::uintptr_t value;
  };
  struct Entry {
    std::size_t depth;
    std::size_t word_count;
    std::array<Word, kDepth + 32> words;  // innermost first
    std::array<void*, kDepth> addresses;
  };

  // `frame` is that of the function which asks, on the program's stack. Null if the stack is not known.
  [[nodiscard]] const Entry* recall(const void* frame, const void* caller) const {
    const std::size_t set = set_of(frame, caller);
    for (std::size_t way = 0; way < kWays; ++way) {
      if (sets_[set].frames[way] == frame && stands(entries_[set][way])) return &entries_[set][way];
    }
    return nullptr;
  }

  // After a stack was not recalled. Learning costs time and memory, so only one miss in many calls `learn`,
  // which fills an entry and says whether it could.
  template <typename Learn>
  void count_miss(const void* frame, const void* caller, Learn learn) {
    const std::size_t index = set_of(frame, caller);
    Set& set = sets_[index];
    if (++set.misses % kMissesPerLesson != 0) return;
    const std::size_t way = set.misses / kMissesPerLesson % kWays;
    set.frames[way] = learn(entries_[index][way]) ? frame : nullptr;
  }

  void clear() { sets_ = {}; }

 private:
  static constexpr int kSetBits = 6;
  static constexpr std::size_t kWays = 7;

  struct Set {
    std::array<const void*, kWays> frames;
    std::size_t misses;
  };

  static std::size_t set_of(const void* frame, const void* caller) {
    const auto mixed = reinterpret_cast<std::uintptr_t>(frame) << 20 ^ reinterpret_cast<std::uintptr_t>(caller);
    return mixed * 0x9e37'79b9'7f4a'7c15 >> (64 - kSetBits);
  }

  // It stops at the first that differs, so it reads nothing that unwinding would not.
  static bool stands(const Entry& entry) {
    for (const Word& word : std::span(entry.words).first(entry.word_count)) {
      if (*word.place != word.value) return false;
    }
    return true;
  }

  std::array<Set, 1 << kSetBits> sets_;
  std::array<std::array<Entry, kWays>, 1 << kSetBits> entries_;
};

}  // namespace memtrace::runtime::unwind
