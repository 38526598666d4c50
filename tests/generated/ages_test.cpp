#include <gtest/gtest.h>

#include <set>

#include "habits.h"
#include "runtime/layout/age_layout.h"

namespace memtrace::generated {
namespace {

using layout::Cohort;
using layout::Tick;

TEST(Cohorts, CoverEveryTickOnceEachInAPlaceOfItsOwnAndSpanASeventhOfTheirAge) {
  Dice dice(1);
  for (int round = 0; round < 2000; ++round) {
    const auto now = static_cast<Tick>(dice.around(1, UINT32_MAX - 1.0));
    std::set<std::uint32_t> places;
    std::uint64_t end = std::uint64_t{now} + 1;
    Cohort::for_each(now, Cohort::kLevels, [&](const Cohort& cohort) {
      EXPECT_EQ(std::uint64_t{cohort.first()} + cohort.width(), end) << now;
      EXPECT_TRUE(cohort.place() < Cohort::kAll && places.insert(cohort.place()).second) << now;
      EXPECT_LE(7 * std::uint64_t{cohort.width() - 1}, now - cohort.first()) << now;
      end = cohort.first();
    });
    EXPECT_EQ(end, 0) << now;
  }
}

TEST(Lifetimes, EachAgeLiesInItsClass) {
  Dice dice(2);
  for (int round = 0; round < 10000; ++round) {
    const auto age = static_cast<Tick>(dice.around(1, UINT32_MAX) - 1);
    const std::uint32_t of_class = layout::lifetime_class(age);
    ASSERT_LT(of_class, layout::kLifetimes);
    EXPECT_LE(layout::least_lifetime(of_class), age);
    EXPECT_GT(layout::least_lifetime(of_class + 1), age);
  }
}

}  // namespace
}  // namespace memtrace::generated
