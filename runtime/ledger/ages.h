// Keeps the ages of a stack's blocks, from the moment that it is seen to accumulate them.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/ledger/ledger_file.h"

namespace memtrace::runtime {

class Ages {
 public:
  // A simulation puts its own here.
  using Clock = std::int64_t (*)();
  static inline constinit Clock clock_ns = [] { return kernel::clock_ns(CLOCK_MONOTONIC_COARSE); };

  explicit Ages(LedgerFile& file) : file_(file) {}

  // For a new block, before its stack holds it.
  layout::Tick birth(layout::Stack& stack, std::uint32_t id) {
    const layout::Tick born = now();
    if (std::exchange(stack.last_birth, born) != born && stack.ages == 0 && stack.live_blocks >= kLeastBlocks)
      consider(stack, id, born);
    return born;
  }

  // With each change in what the stack holds.
  void change(const layout::Stack& stack, layout::Tick born, std::int64_t bytes) {
    file_.header().allocated += std::max<std::int64_t>(bytes, 0);
    if (stack.ages != 0) change_cohort(stack, born, bytes);
  }

  // When the program has freed them.
  void count_freed(const layout::Stack& stack, layout::Tick born, std::int64_t bytes) {
    layout::Ages* ages = of(stack);
    if (ages == nullptr) return;
    ages->freed[layout::lifetime_class(std::max(now(), born) - born)] += static_cast<float>(bytes);
    ages->allocated_at_free = file_.header().allocated;
  }

  void close() { records_.close(); }

 private:
  static constexpr double kLeastBlocks = 2;

  [[nodiscard]] layout::Tick now() const {
    return static_cast<layout::Tick>(std::max<std::int64_t>(0, clock_ns() - file_.header().started_ns) >>
                                     layout::kTickShift);
  }
  [[nodiscard]] layout::Ages* of(const layout::Stack& stack) const {
    return stack.ages - 1 < records_.size() ? &records_[stack.ages - 1] : nullptr;
  }
  void consider(layout::Stack& stack, std::uint32_t id, layout::Tick now);
  void change_cohort(const layout::Stack& stack, layout::Tick born, std::int64_t bytes);

  LedgerFile& file_;
  SectionWriter<layout::Ages> records_;
};

}  // namespace memtrace::runtime
