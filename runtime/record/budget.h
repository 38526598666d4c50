// Steers `--sample auto`: every block is recorded while that is cheap, and the interval widens when it is not.
// Recording may take kShare of the process's CPU time, after a starting credit. Beyond kWidestInterval the errors
// would hide small leaks, so it goes there only if sampling would take more than kMostShare. Knows no clock of its own.
#pragma once

#include <algorithm>
#include <cstdint>

namespace memtrace::runtime {

class Budget {
 public:
  static constexpr double kShare = 0.003;
  static constexpr double kMostShare = 0.08;
  static constexpr double kCreditNs = 300e6;
  static constexpr std::uint64_t kWidestInterval = 512 << 10;

  struct Verdict {
    std::uint64_t interval;
    bool thin;  // the filter passes too many frees
  };

  Budget() = default;
  // CPU time from before an attach earns nothing.
  explicit Budget(std::int64_t process_cpu_ns) : reviewed_cpu_ns_(process_cpu_ns) {}

  void charge_recording(std::int64_t ns) { recording_ns_ += ns; }
  // The part of that which a wider interval would save.
  void charge_sampling(std::int64_t ns) { sampling_ns_ += ns; }
  void charge_filter(std::int64_t ns) { filter_ns_ += ns; }

  [[nodiscard]] bool review_due(std::int64_t now_ns) const {
    return recording_ns_ + filter_ns_ >= kReviewAfterCostNs || now_ns - reviewed_ns_ >= kReviewAfterNs;
  }
  Verdict review(std::int64_t now_ns, std::int64_t process_cpu_ns, std::uint64_t interval);

  // A large program's start-up would fill the room for stacks within the credit, and leave none for its work.
  void forfeit_credit() { credit_ns_ = std::min(credit_ns_, 2 * kReserveNs); }

  [[nodiscard]] bool is_spent() const { return credit_ns_ <= kReserveNs; }
  [[nodiscard]] std::int64_t spent_ns() const { return spent_ns_ + recording_ns_ + filter_ns_; }

 private:
  static constexpr double kReserveNs = 2e6;  // saved before the interval narrows, and the most that can be owed
  static constexpr std::int64_t kReviewAfterCostNs = 500'000;
  static constexpr std::int64_t kReviewAfterNs = 200'000'000;

  double credit_ns_ = kCreditNs;
  std::int64_t spent_ns_ = 0;
  std::int64_t recording_ns_ = 0;
  std::int64_t sampling_ns_ = 0;
  double excess_ns_ = 0;
  std::int64_t filter_ns_ = 0;
  std::int64_t reviewed_ns_ = 0;
  std::int64_t reviewed_cpu_ns_ = 0;
};

}  // namespace memtrace::runtime
