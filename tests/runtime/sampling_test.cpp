// Seeded, so each run draws the same samples.
#include <gtest/gtest.h>

#include <random>

#include "runtime/record/budget.h"
#include "runtime/record/sampler.h"
#include "test_ledger.h"

namespace memtrace {
namespace {

using runtime::Budget;

constexpr int kTrials = 400;

class Score {
 public:
  void add(const Estimate& estimate, Bytes truth) {
    const double ratio = static_cast<double>(estimate.value) / static_cast<double>(truth);
    sum_ += ratio;
    squares_ += ratio * ratio;
    covered_ += std::abs(estimate.value - truth) <= estimate.error ? 1 : 0;
  }

  [[nodiscard]] double coverage() const { return covered_ / kTrials; }

  void expect_unbiased_with_honest_bounds() const {
    const double mean = sum_ / kTrials;
    EXPECT_NEAR(mean, 1, 3.5 * std::sqrt((squares_ / kTrials - mean * mean) / kTrials));
    EXPECT_NEAR(coverage(), 0.95, 0.035);
  }

 private:
  double sum_ = 0;
  double squares_ = 0;
  double covered_ = 0;
};

// Allocates as the hooks do.
class Program {
 public:
  Program(int seed, std::uint64_t interval, std::size_t block_limit)
      : ledger(block_limit, seed), stack_(ledger.stack(1)) {
    ledger->set_interval(interval);
    sampler_.start(~seed, interval);
  }

  void allocate(std::uintptr_t address, std::uint64_t size) {
    const float weight = sampler_.skips(size) ? 0 : sampler_.weigh(size, ledger->interval());
    if (weight != 0) ledger->allocate_block({address, size, weight, stack_});
  }

  TestLedger ledger;

 private:
  runtime::StackId stack_;
  runtime::Sampler sampler_;
};

struct Plan {
  const char* name;
  std::vector<std::uint64_t> intervals;  // taken in turn
  std::size_t block_limit;
  std::uint64_t largest_block;
};

class Sampling : public testing::TestWithParam<Plan> {};

TEST_P(Sampling, IsUnbiasedAndItsBoundsHold) {
  const Plan& plan = GetParam();
  Score allocations;
  Score allocated;
  Score live;
  for (int seed = 0; seed < kTrials; ++seed) {
    std::mt19937 random(seed);
    Program program(seed, plan.intervals[0], plan.block_limit);
    constexpr Bytes kBlocks = 12000;
    Bytes all_bytes = 0;
    Bytes live_bytes = 0;
    for (std::uintptr_t block = 1; block <= kBlocks; ++block) {
      if (plan.intervals.size() > 1) program.ledger->set_interval(plan.intervals[block / 50 % plan.intervals.size()]);
      const auto size = static_cast<Bytes>(random() % plan.largest_block);
      program.allocate(block, size);
      all_bytes += size;
      if (block % 3 == 0) program.ledger->free_block(block);
      live_bytes += block % 3 == 0 ? 0 : size;
    }
    const UsageSum sum = sum_usage(program.ledger.read(), MemoryKind::heap);
    allocations.add(sum.allocations(), kBlocks);
    allocated.add(sum.allocated(), all_bytes);
    live.add(sum.live(), live_bytes);
  }
  allocated.expect_unbiased_with_honest_bounds();
  live.expect_unbiased_with_honest_bounds();
  allocations.expect_unbiased_with_honest_bounds();
}

INSTANTIATE_TEST_SUITE_P(Plans, Sampling,
                         testing::Values(Plan{"FixedInterval", {16384}, 1 << 20, 1000},
                                         Plan{"IntervalBeyondOneLeg", {4 << 20}, 1 << 20, 600 << 10},
                                         Plan{"ChangingInterval", {0, 2048, 32768, 512}, 1 << 20, 1000},
                                         Plan{"Thinned", {0}, 600, 1000},
                                         Plan{"ChangingAndThinned", {256, 4096}, 600, 1000}),
                         [](const auto& plan) { return plan.param.name; });

TEST(SampledPeak, ReadsHighUnderChurnButItsErrorCoversTheTruth) {
  Score peak;
  for (int seed = 0; seed < kTrials; ++seed) {
    Program program(seed, 32768, 1 << 20);
    for (std::uintptr_t step = 0; step < 50000; ++step) {
      program.ledger->free_block(step % 1000 + 1);
      program.allocate(step % 1000 + 1, 1400);
    }
    peak.add(peak_of(program.ledger.read(), MemoryKind::heap), 1'400'000);
  }
  EXPECT_GE(peak.coverage(), 0.95);
}

TEST(Sampler, StaysWithinItsErrorOverMillionsOfLikeBlocksAtAFineInterval) {
  constexpr std::uint64_t kBlocks = 2'000'000;
  for (const auto& [interval, limit] : {std::pair(40, kBlocks * 2), std::pair(0, kBlocks / 2)}) {
    Program program(1, interval, limit);
    for (std::uint64_t block = 1; block <= kBlocks; ++block) program.allocate(block * 32, 3);
    const layout::Level live = program.ledger->stack(program.ledger.stack(1)).live;
    EXPECT_NEAR(live.bytes, 3 * kBlocks, 4 * std::sqrt(live.variance)) << "interval " << interval;
  }
}

TEST(SeriesMath, AgreesWithLibm) {
  for (int step = -3000; step < 500; ++step) {
    const double x = std::pow(1.0123, step);
    EXPECT_NEAR(runtime::logarithm(x), std::log(x), 1e-12 * std::abs(std::log(x)));
    EXPECT_NEAR(runtime::one_minus_decay(x), -std::expm1(-x), -1e-12 * std::expm1(-x));
  }
}

TEST(Floor, BoundsLargeBlocksAndHandlesWithoutBias) {
  using runtime::BlockSet;
  for (const auto& [set, kind, size] : {std::tuple(BlockSet::heap, MemoryKind::heap, 1UL << 20),
                                        std::tuple(BlockSet::handles, MemoryKind::mpi_object, 1UL)}) {
    Score live;
    for (int seed = 0; seed < kTrials; ++seed) {
      TestLedger ledger(300, seed);
      const runtime::StackId many = ledger.stack(1, kind);
      const runtime::StackId vast = ledger.stack(2, kind);
      ledger->allocate_block({1, size * 100, 1, vast}, set);
      for (std::uintptr_t block = 1; block <= 2000; ++block) ledger->allocate_block({block << 30, size, 1, many}, set);
      int kept = 0;
      ledger->for_each_live_block([&](const runtime::Block&) { ++kept; });
      ASSERT_LT(kept, 300);
      ASSERT_EQ(ledger->stack(vast).live.bytes, size * 100);
      const layout::Level level = ledger->stack(many).live;
      live.add({level.bytes, std::llround(1.96 * std::sqrt(level.variance))}, static_cast<Bytes>(size * 2000));
    }
    live.expect_unbiased_with_honest_bounds();
  }
}

TEST(Sampler, AlwaysRecordsALargeBlockAsItself) {
  runtime::Sampler sampler;
  sampler.start(1, 1 << 30);
  for (const std::uint64_t size : {runtime::kAlwaysRecorded, std::uint64_t{1} << 40, ~std::uint64_t{0}}) {
    ASSERT_FALSE(sampler.skips(size));
    EXPECT_EQ(sampler.weigh(size, 1 << 30), 1);
  }
}

// A program on a simulated clock, whose blocks are 100 bytes and cost 500 ns to record.
struct BudgetedRun {
  Budget budget;
  std::uint64_t interval = 0;
  std::int64_t now_ns = 0;

  // Returns the share of the time that recording took.
  double run(std::int64_t seconds, double blocks_per_ms) {
    const std::int64_t spent_before = budget.spent_ns();
    for (const std::int64_t end_ns = now_ns + seconds * 1'000'000'000; now_ns < end_ns; now_ns += 1'000'000) {
      budget.charge_recording(std::llround(blocks_per_ms * runtime::chance_of(100, interval) * 500));
      if (budget.review_due(now_ns)) interval = budget.review(now_ns, now_ns, interval).interval;
    }
    return static_cast<double>(budget.spent_ns() - spent_before) / (static_cast<double>(seconds) * 1e9);
  }
};

TEST(Budget, RecordsEverythingWhileItsCreditLasts) {
  BudgetedRun program;
  program.run(1, 500);
  EXPECT_EQ(program.interval, 0);
}

TEST(Budget, SamplesAtOnceWhenItsCreditIsForfeit) {
  BudgetedRun program;
  program.budget.forfeit_credit();
  EXPECT_LT(program.run(1, 500), 5 * Budget::kShare);
  EXPECT_GT(program.interval, 0);
}

TEST(Budget, HoldsItsShareUnderLoadAndReturnsToExactAfterIt) {
  BudgetedRun program;
  program.run(2, 1000);
  EXPECT_NEAR(program.run(60, 1000), Budget::kShare, Budget::kShare / 5);
  program.run(5, 1);
  EXPECT_EQ(program.interval, 0);
}

}  // namespace
}  // namespace memtrace
