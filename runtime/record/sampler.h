// Decides which allocations are recorded: those that a Poisson process over the allocated bytes lands in.
// Runs inside malloc, one per thread: no allocation, no lock, errno untouched.
#pragma once

#include <algorithm>
#include <utility>

#include "runtime/ledger/chance.h"

namespace memtrace::runtime {

class Sampler {
 public:
  // The whole cost of an allocation that is not recorded.
  [[nodiscard]] bool skips(std::uint64_t size) {
    // One store, so that the countdown is sound wherever a signal handler jumps away.
    std::uint64_t left = 0;
    if (__builtin_sub_overflow(countdown_, footprint(size), &left)) [[unlikely]]
      return false;
    countdown_ = left;
    return true;
  }

  // For an allocation that `skips` refused only because a short leg has ended.
  [[nodiscard, gnu::always_inline]] bool skips_into_next_leg(std::uint64_t size) {
    const std::uint64_t remaining = countdown_ + beyond_;
    if (leg_ == kAlwaysRecorded || size >= kAlwaysRecorded || footprint(size) > remaining) return false;
    count_down_from(remaining - footprint(size));
    return true;
  }

  // `skips` refuses every block of this size or more, so the caller may count one in another way, and leave it out.
  [[nodiscard]] std::uint64_t leg() const { return leg_; }
  void set_leg(std::uint64_t bytes) {
    leg_ = bytes;
    count_down_from(countdown_ + beyond_);
  }

  // For an allocation that `skips` refused: its weight, or 0 if it is not recorded after all.
  // The next countdown is drawn for `interval`, but this block's chance is that of the countdown that it ended.
  float weigh(std::uint64_t size, std::uint64_t interval) {
    const std::uint64_t remaining = countdown_ + beyond_;
    const bool recorded = footprint(size) > remaining || size >= kAlwaysRecorded;
    const float weight = !recorded        ? 0
                         : interval_ == 0 ? 1
                                          : whole_weight(size, 1 / chance_of(size, interval_), random_.uniform());
    if (recorded || interval != interval_) {
      draw(interval);
    } else {
      count_down_from(remaining - footprint(size));
    }
    return weight;
  }

  void start(std::uint64_t seed, std::uint64_t interval) {
    random_ = Random(seed);
    draw(interval);
  }

  // The next allocation leaves the fast path.
  void end_leg() { beyond_ += std::exchange(countdown_, 0); }

  Random& random() { return random_; }

  // For a thread that records nothing: skips this many bytes before it asks again. Call `start` to go on.
  void idle(std::uint64_t bytes) {
    beyond_ = 0;
    countdown_ = bytes;
  }

 private:
  void draw(std::uint64_t interval) {
    interval_ = interval;
    count_down_from(
        interval == 0 ? 0 : static_cast<std::uint64_t>(-logarithm(random_.uniform()) * static_cast<double>(interval)));
  }

  // Counting in short legs makes every large block leave the fast path, with no second test in it.
  void count_down_from(std::uint64_t bytes) {
    countdown_ = std::min(bytes, leg_);
    beyond_ = bytes - countdown_;
  }

  std::uint64_t countdown_ = 0;
  std::uint64_t beyond_ = 0;
  std::uint64_t leg_ = kAlwaysRecorded;
  std::uint64_t interval_ = 0;
  Random random_;
};

}  // namespace memtrace::runtime
