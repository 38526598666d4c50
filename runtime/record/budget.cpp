#include "runtime/record/budget.h"

#include <algorithm>

namespace memtrace::runtime {
namespace {

constexpr double kNarrowestInterval = 256;  // below it, nearly all is recorded anyway
constexpr double kLastInterval = 32 << 20;
constexpr double kLastingExcessNs = 10e6;  // a site that turns hot has done so by then
constexpr double kMostLockShare = 0.5;     // of one core
constexpr double kLargestStep = 8;

}  // namespace

Budget::Verdict Budget::review(std::int64_t now_ns, std::int64_t process_cpu_ns, std::uint64_t interval) {
  const double earned = std::max(1.0, kShare * static_cast<double>(process_cpu_ns - reviewed_cpu_ns_));
  const double load = static_cast<double>(recording_ns_) / earned;
  const bool filter_is_costly = static_cast<double>(filter_ns_) > earned;
  const std::int64_t cost = recording_ns_ + filter_ns_;
  credit_ns_ = std::clamp(credit_ns_ + earned - static_cast<double>(cost), -kReserveNs, kCreditNs);
  spent_ns_ += cost;
  // By the clock too, so that however many threads there are, they seldom meet at the lock.
  const double most_ns = std::max(
      1.0, std::min(kMostShare / kShare * earned, kMostLockShare * static_cast<double>(now_ns - reviewed_ns_)));
  const double overload = static_cast<double>(sampling_ns_) / most_ns;
  excess_ns_ = interval < kWidestInterval ? 0 : std::max(0.0, excess_ns_ + static_cast<double>(sampling_ns_) - most_ns);
  recording_ns_ = sampling_ns_ = filter_ns_ = 0;
  reviewed_ns_ = now_ns;
  reviewed_cpu_ns_ = process_cpu_ns;

  auto next = static_cast<double>(interval);
  if (credit_ns_ < 0 && excess_ns_ > kLastingExcessNs) {
    excess_ns_ = kLastingExcessNs * 0.9;
    next = std::max(next, std::min(next * std::min(overload, 2.0), kLastInterval));
  } else if (credit_ns_ < 0 && load > 1) {
    const auto widest = static_cast<double>(std::max(kWidestInterval, interval));
    next = std::min(std::max(next, kNarrowestInterval) * std::min(load * 1.1, kLargestStep), widest);
  } else if (credit_ns_ > kReserveNs && load < 1) {
    next *= std::max(load, 1 / kLargestStep);
    if (next < kNarrowestInterval) next = 0;
  }
  return {.interval = static_cast<std::uint64_t>(next), .thin = credit_ns_ < 0 && filter_is_costly};
}

}  // namespace memtrace::runtime
