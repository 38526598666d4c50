// The ways in which one line of a program uses memory. Each draws its figures once, for all ranks, and then makes
// each rank's steps, which have dice of their own.
#pragma once

#include <cmath>
#include <random>
#include <span>

#include "replay.h"

namespace memtrace::generated {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11) * 0x1p-53;
  }
  // Each doubling is as likely as any other.
  double around(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool one_in(double count) { return between(0, count) < 1; }
  // A whole number with that mean.
  int count_of(double mean) { return static_cast<int>(mean + between(0, 1)); }

 private:
  std::mt19937_64 random_;
};

// A habit may use the line after its own too.
struct Setting {
  Dice& dice;
  int line;
  int steps;
  double step_s;
  double bytes;  // the most that it holds or, of a leak, what it has lost by the end
};

// `leaks` is false on the ranks that a leak spares.
using Starter = std::function<Step(Dice dice, bool leaks)>;

struct Habit {
  const char* name;
  Starter (*make)(const Setting& setting);
};

std::span<const Habit> healthy_habits();
std::span<const Habit> leaky_habits();

}  // namespace memtrace::generated
