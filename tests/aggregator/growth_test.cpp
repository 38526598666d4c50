// Seeded series of many shapes, so that the judge's thresholds are not fitted to the scored suite.
#include "aggregator/analysis/leaks/growth.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

namespace memtrace {
namespace {

constexpr int kTrials = 1000;
constexpr double kMiB = 1 << 20;

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}
  double between(double low, double high) { return low + (high - low) * static_cast<double>(random_()) / 0x1p32; }
  double size() { return kMiB * std::exp2(between(2, 14)); }

 private:
  std::mt19937 random_;
};

// A figure as a function of the part of the run that is over.
using Shape = std::function<double(double)>;

std::optional<analysis::Growth> judge(const Shape& shape, bool never_freed) {
  analysis::Curve curve(analysis::kCells, INFINITY);
  for (std::size_t reading = 0; reading < analysis::kCells * 4; ++reading) {
    curve[reading / 4] = std::min(curve[reading / 4], shape(static_cast<double>(reading) / (analysis::kCells * 4)));
  }
  return analysis::find_growth(curve, {.cell_s = 1.0 / analysis::kCells, .floor = kMiB, .never_freed = never_freed});
}

int growths_among(const std::function<Shape(Dice&)>& make, bool never_freed = true) {
  int found = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Dice dice(seed);
    found += judge(make(dice), never_freed) ? 1 : 0;
  }
  return found;
}

TEST(Growth, GivesTheRateOfASteadyLeakWhateverItStandsOnAndWheneverItStarts) {
  for (int seed = 0; seed < kTrials; ++seed) {
    Dice dice(seed);
    const double base = dice.size(), rate = 4 * dice.size(), start = dice.between(0, 0.75);
    const auto growth = judge([&](double t) { return base + rate * std::max(0.0, t - start); }, true);
    ASSERT_TRUE(growth) << seed;
    EXPECT_NEAR(growth->per_s, rate, rate / 20) << seed;
  }
}

TEST(Growth, IsFoundThoughItIsFreedAtTheEnd) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [rate = dice.size(), end = dice.between(0.8, 0.99)](double t) { return t < end ? rate * t : 0; };
            }),
            kTrials);
}

TEST(Growth, IsFoundThoughTheLastReadingMeetsItPartlyFreed) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [rate = dice.size(), end = dice.between(0.92, 0.99), kept = dice.between(0.6, 1),
                      gap = dice.between(0.005, 0.09), phase = dice.between(0, 1)](double t) {
                const double read = gap * (std::floor(t / gap + phase) - phase);
                return rate * (read < end ? std::max(read, 0.0) : kept * end);
              };
            }),
            kTrials);
}

TEST(Growth, IsFoundAfterASteepStart) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [rate = dice.size(), ramp = 100 * dice.size(), end = dice.between(0.01, 0.45)](double t) {
                return rate * t + ramp * std::min(t / end, 1.0);
              };
            }),
            kTrials);
}

TEST(Growth, IsFoundUnderJitterAfterATableIsFreed) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [&dice, rate = dice.size(), table = dice.between(0, 0.25), freed = dice.between(0.15, 0.45)](
                         double t) { return rate * (t + (t < freed ? table : 0) + dice.between(0, 0.04)); };
            }),
            kTrials);
}

TEST(Growth, IsFoundAfterItsSiteHasDrained) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [rate = dice.size(), pace = dice.between(0, 0.5)](double t) {
                return rate * std::max(t - 0.5, pace * (0.5 - t));
              };
            }),
            kTrials);
}

TEST(Growth, IsFoundInRegularBursts) {
  EXPECT_GE(growths_among([](Dice& dice) -> Shape {
              return [size = dice.size(), count = dice.between(4, 40), phase = dice.between(0, 1)](double t) {
                return size * std::floor(t * count + phase);
              };
            }),
            kTrials * 99 / 100);
}

TEST(Growth, IsFoundInAVectorThatHoldsBothBlocksWhileItCopies) {
  EXPECT_GE(growths_among(
                [](Dice& dice) -> Shape {
                  return [rate = dice.size(), copying = dice.between(0, 0.04)](double t) {
                    const double capacity = std::exp2(std::ceil(std::log2(rate * t + 1)));
                    return capacity * (rate * t < capacity / 2 * (1 + copying) ? 1.5 : 1);
                  };
                },
                false),
            kTrials * 97 / 100);
}

TEST(Growth, IsFoundInAVectorThatGrowsByAFactor) {
  EXPECT_GE(growths_among(
                [](Dice& dice) -> Shape {
                  return [rate = dice.size(), factor = dice.between(0, 1) < 0.5 ? 1.5 : 2](double t) {
                    return std::pow(factor, std::ceil(std::log(rate * t + 1) / std::log(factor)));
                  };
                },
                false),
            kTrials * 99 / 100);
}

TEST(Growth, IsFoundUnderAFastSawtoothOfAnySize) {
  EXPECT_GE(growths_among(
                [](Dice& dice) -> Shape {
                  return [rate = dice.size(), height = dice.between(0.1, 2), teeth = dice.between(12, 40)](double t) {
                    return rate * (t + height * std::fmod(t * teeth, 1));
                  };
                },
                false),
            kTrials * 9 / 10);
}

TEST(NoGrowth, InARampThatEnds) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [size = dice.size(), end = dice.between(0.01, 0.85)](double t) {
                return size * std::min(t / end, 1.0);
              };
            }),
            0);
}

TEST(NoGrowth, InARampThatEndsAndIsLaterPartlyFreed) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return
                  [size = dice.size(), end = dice.between(0.01, 0.75), freed = dice.between(0.88, 0.99),
                   kept = dice.between(0, 1)](double t) { return size * (t < freed ? std::min(t / end, 1.0) : kept); };
            }),
            0);
}

TEST(NoGrowth, InACacheThatIsNineTenthsFullOrMore) {
  EXPECT_EQ(growths_among([](Dice& dice) -> Shape {
              return [size = dice.size(), time = dice.between(0.02, 0.33)](double t) {
                return size * -std::expm1(-t / time);
              };
            }),
            0);
}

TEST(NoGrowth, InASawtoothOfAnyPeriodAndPhase) {
  EXPECT_EQ(growths_among(
                [](Dice& dice) -> Shape {
                  return [size = dice.size(), teeth = dice.between(2.2, 60), phase = dice.between(0, 1)](double t) {
                    return size * std::fmod(t * teeth + phase, 1);
                  };
                },
                false),
            0);
}

TEST(NoGrowth, InUpToFivePhasesOfAnySize) {
  EXPECT_LE(growths_among(
                [](Dice& dice) -> Shape {
                  std::vector<double> sizes(static_cast<std::size_t>(dice.between(1, 6)));
                  for (double& size : sizes) size = dice.size();
                  return [sizes](double t) {
                    return sizes[static_cast<std::size_t>(t * static_cast<double>(sizes.size()))];
                  };
                },
                false),
            0);
}

TEST(NoGrowth, InARandomWalkWithinBounds) {
  EXPECT_LE(growths_among(
                [](Dice& dice) -> Shape {
                  return [&dice, bound = dice.size(), step = dice.between(0.005, 0.3),
                          level = dice.between(0, 1)](double) mutable {
                    level = std::clamp(level + dice.between(-step, step), 0.0, 1.0);
                    return bound * level;
                  };
                },
                false),
            1);
}

// A slow walk that happens to climb for the whole run cannot be told from a leak.
TEST(NoGrowth, InNearlyEverySlowWalk) {
  EXPECT_LE(growths_among(
                [](Dice& dice) -> Shape {
                  std::vector<double> levels(static_cast<std::size_t>(dice.between(40, 130)));
                  const double size = dice.size();
                  double level = 0.5;
                  for (double& next : levels)
                    next = size * (level = std::clamp(level + dice.between(-0.1, 0.1), 0.0, 1.0));
                  return [levels](double t) {
                    return levels[static_cast<std::size_t>(t * static_cast<double>(levels.size()))];
                  };
                },
                false),
            kTrials / 200);
}

TEST(NoGrowth, InAWalkThatGoesFarDownAndThenFurtherUp) {
  EXPECT_LE(growths_among(
                [](Dice& dice) -> Shape {
                  return [size = dice.size(), pace = dice.between(0.3, 0.6), swings = dice.between(8, 16)](double t) {
                    return size *
                           (std::max(t - 0.5, pace * (0.5 - t)) + 0.04 * std::fmod(std::floor(t * 2 * swings), 2));
                  };
                },
                false),
            kTrials / 200);
}

TEST(Shrinking, IsNotSeenInNoise) {
  for (int seed = 0; seed < kTrials; ++seed) {
    Dice dice(seed);
    analysis::Curve noise;
    analysis::Curve draining;
    for (std::size_t cell = 0; cell < analysis::kCells; ++cell) {
      noise.push_back(dice.between(0, kMiB));
      draining.push_back(static_cast<double>(analysis::kCells - cell) * kMiB + noise.back());
    }
    ASSERT_FALSE(analysis::shrinks_gradually(noise, 16, analysis::kCells - 1));
    ASSERT_TRUE(analysis::shrinks_gradually(draining, 16, analysis::kCells - 1));
  }
}

TEST(Handover, IsNoBurstOfGrowth) {
  for (const std::size_t lag : {0, 1}) {
    analysis::Curve giver(analysis::kCells, 6 * kMiB);
    analysis::Curve taker(analysis::kCells, 0);
    for (const std::size_t at : {40, 75, 110}) {
      for (std::size_t cell = at; cell < analysis::kCells; ++cell) giver[cell] -= 2 * kMiB;
      for (std::size_t cell = at + lag; cell < analysis::kCells; ++cell) taker[cell] += 2 * kMiB;
    }
    ASSERT_TRUE(analysis::find_growth(taker, {.floor = kMiB, .never_freed = true}));
    analysis::backdate_handovers(giver, taker, kMiB / 4);
    EXPECT_EQ(giver, analysis::Curve(analysis::kCells, 0));
    EXPECT_EQ(taker, analysis::Curve(analysis::kCells, 6 * kMiB));
  }
}

TEST(Handover, IsNotSeenInAFreeBesideALeak) {
  analysis::Curve giver(analysis::kCells, 0);
  std::fill_n(giver.begin(), analysis::kCells / 2, 100 * kMiB);
  analysis::Curve leak;
  for (std::size_t cell = 0; cell < analysis::kCells; ++cell) leak.push_back(static_cast<double>(cell) * kMiB);
  analysis::Curve taker = leak;
  analysis::backdate_handovers(giver, taker, kMiB / 4);
  EXPECT_EQ(taker, leak);
}

TEST(NoGrowth, InOneStepWithCrumbsBesideIt) {
  for (const double crumb : {0.5 * kMiB, 10 * kMiB}) {
    analysis::Curve curve;
    for (std::size_t cell = 0; cell < analysis::kCells; ++cell)
      curve.push_back((cell > 40 ? crumb : 0) + (cell > 75 ? crumb : 0) + (cell > 110 ? 10 * kMiB : 0));
    EXPECT_EQ(analysis::find_growth(curve, {.floor = kMiB, .never_freed = true}).has_value(), crumb > kMiB);
  }
}

TEST(NoGrowth, BelowTheFloorOrWithinTheSamplingError) {
  analysis::Curve curve;
  for (std::size_t cell = 0; cell < analysis::kCells; ++cell) curve.push_back(static_cast<double>(cell) * kMiB / 64);
  EXPECT_TRUE(analysis::find_growth(curve, {.floor = kMiB}));
  EXPECT_FALSE(analysis::find_growth(curve, {.floor = 3 * kMiB}));
  EXPECT_FALSE(analysis::find_growth(curve, {.floor = kMiB, .error = 2 * kMiB}));
}

}  // namespace
}  // namespace memtrace
