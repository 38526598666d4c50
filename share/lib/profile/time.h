// Times in a profile, in seconds. A Moment moves when its record goes to another clock, and a Duration does not.
// Each converts to and from a plain number for arithmetic, but neither converts to the other.
#pragma once

namespace memtrace {

template <typename Tag>
class Seconds {
 public:
  constexpr Seconds(double seconds = 0) : seconds_(seconds) {}  // NOLINT(google-explicit-constructor)
  constexpr operator double() const { return seconds_; }        // NOLINT(google-explicit-constructor)

  constexpr Seconds& operator+=(double seconds) { return *this = seconds_ + seconds; }

 private:
  double seconds_;
};

using Moment = Seconds<struct MomentTag>;
using Duration = Seconds<struct DurationTag>;

}  // namespace memtrace
