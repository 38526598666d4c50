// Decides how much of a new stack is kept, once the room for stacks runs short.
// A stack that holds nothing is folded into its innermost frames, which many share. One that is seen to hold memory is
// kept whole, in room that is set aside for it. Nothing that has been written is ever moved, so a kill finds it sound.
#pragma once

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime {

// What the call is about to hold.
struct Claim {
  std::uintptr_t address = 0;  // 0 if it is not known
  std::int64_t bytes = 0;
  const Name* label = nullptr;
};

class Folding {
 public:
  // The result has no frames if there is no room for any.
  template <typename IsLive>
  RawStack apply(const RawStack& stack, MemoryKind kind, const Claim& claim, double fullness, IsLive is_live) {
    if (const double before = std::exchange(admitted_at_, 0); before != 0) spent_ += fullness - before;
    if (fullness < kAllWholeUntil) return stack;
    if (fullness < 1 && holds_enough(stack.key(kind), claim, is_live)) {
      admitted_at_ = fullness;
      return stack;
    }
    for (const Step& step : kSteps) {
      if (fullness < step.until) return stack.innermost(step.frames);
    }
    return {};
  }

  [[nodiscard]] std::size_t bytes() const { return trials_.bytes(); }
  void close() { PageArray<Trial>().swap(trials_); }

 private:
  struct Step {
    double until;
    std::size_t frames;
  };
  static constexpr double kAllWholeUntil = 9.0 / 16;
  static constexpr std::array<Step, 3> kSteps{{{11.0 / 16, 12}, {12.0 / 16, 4}, {13.0 / 16, 1}}};

  // The bar doubles as the room is spent, so that some is always left for a stack that holds much.
  static constexpr std::int64_t kFirstBar = 16 << 10;
  static constexpr double kSpentPerDoubling = 1.0 / 48;
  // A block that is not yet known to last counts for less, and only until so much is spent.
  static constexpr std::int64_t kUntriedDiscount = 16;
  static constexpr double kMostOnUntried = 1.0 / 12;

  // A folded stack, its latest block, and its bytes since it last came to find the block before gone.
  struct Trial {
    std::uint64_t key;
    Claim held;
  };
  static constexpr std::size_t kTrials = 2048;
  static constexpr std::uint32_t kRivalsToOust = 16;

  template <typename IsLive>
  bool holds_enough(std::uint64_t key, const Claim& claim, IsLive is_live) {
    const std::int64_t bar = kFirstBar << static_cast<int>(std::clamp(spent_, 0.0, 0.5) / kSpentPerDoubling);
    if (spent_ < kMostOnUntried && claim.bytes / kUntriedDiscount >= bar) return true;
    if (trials_.size() == 0) PageArray<Trial>(kTrials).swap(trials_);
    if (trials_.size() == 0 || claim.address == 0) return false;
    Trial& trial = trials_[(key >> 32) % kTrials];
    const bool lasted = trial.key != 0 && is_live(trial.held.address);
    const bool adds = lasted && trial.key == key;
    if (lasted && !adds && ++rivals_ % kRivalsToOust != 0) return false;
    trial = {key, {claim.address, claim.bytes + (adds ? trial.held.bytes : 0)}};
    return adds && trial.held.bytes >= bar;
  }

  PageArray<Trial> trials_;
  double spent_ = 0;        // the share of the room that stacks have been given for what they hold
  double admitted_at_ = 0;  // the fullness before the last of them, until its cost is known
  std::uint32_t rivals_ = 0;
};

}  // namespace memtrace::runtime
