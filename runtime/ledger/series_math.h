// The two functions that sampling needs, good to twelve digits. Loading libm for them would add a fifth to every exec.
#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

namespace memtrace::runtime {

// For a positive number that is not subnormal.
inline double logarithm(double x) {
  // x = m 2^e with m within a factor of √2 of 1, and log m = 2 atanh((m - 1) / (m + 1)).
  const auto bits = std::bit_cast<std::int64_t>(x);
  const std::int64_t exponent = (bits - std::bit_cast<std::int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto m = std::bit_cast<double>(bits - exponent * (std::int64_t{1} << 52));
  const double t = (m - 1) / (m + 1);
  double sum = 0;
#pragma GCC unroll 8
  for (int power = 15; power > 0; power -= 2) sum = sum * (t * t) + 1.0 / power;
  return 2 * t * sum + static_cast<double>(exponent) * std::numbers::ln2;
}

// 1 - exp(-x), for an x that is not negative.
inline double one_minus_decay(double x) {
  if (x > 40) return 1;
  int halvings = 0;
  for (; x > 1.0 / 16; ++halvings) x /= 2;
  double result = 0;
#pragma GCC unroll 8
  for (int power = 8; power > 0; --power) result = x * (1.0 / power) * (1 - result);
  for (; halvings > 0; --halvings) result *= 2 - result;
  return result;
}

}  // namespace memtrace::runtime
