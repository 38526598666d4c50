// The verdict on whole programs, on a simulated clock.
#include <gmock/gmock.h>

#include <deque>

#include "programs.h"

namespace memtrace::generated {
namespace {

using analysis::Leaks;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kMiB = 1 << 20;
constexpr double kHourS = 3600;

Program program_of(int steps, double step_s, const std::function<void(Heap&, int step, int rank)>& body,
                   int ranks = 1) {
  return {.steps = steps, .step_s = step_s, .ranks = ranks, .interval = 64 << 10, .start = [body](int rank) -> Step {
            return [body, rank](Heap& heap, int step) { body(heap, step, rank); };
          }};
}

// A quick guard: score_generated has the seeds that a rate needs.
TEST(Generated, NearlyAllProgramsGetTheRightVerdict) {
  std::vector<std::string> mistakes;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Specimen specimen = generate(seed);
    const std::string mistake = specimen.mistake_in(Outcome(specimen.program));
    if (!mistake.empty()) mistakes.push_back("seed " + std::to_string(seed) + ": " + mistake);
  }
  EXPECT_THAT(mistakes, testing::SizeIs(testing::Le(3)));
}

constexpr double kStepS = 5;
constexpr int kTwoDays = static_cast<int>(48 * kHourS / kStepS);
constexpr int kFiveMinutesBefore = kTwoDays - 60;

void expect_five_minutes_of(const Outcome& outcome, double bytes_per_s) {
  ASSERT_EQ(outcome.leaks().found.size(), 1);
  const analysis::Leak& leak = outcome.leaks().found.front();
  EXPECT_EQ(outcome.line_of(leak), 2);
  EXPECT_NEAR(leak.grounds.since_s, 48 * kHourS - 300, 45);
  EXPECT_NEAR(leak.bytes_per_s, bytes_per_s, bytes_per_s * 0.15);
  ASSERT_TRUE(leak.forecast);
  EXPECT_NEAR(leak.forecast.value().seconds * bytes_per_s, 256 * 1024 * kMiB, 50 * 1024 * kMiB);
}

TEST(TwoDays, BlocksThatStayForTheLastFiveMinutesAreFoundWithTheirStartAndRate) {
  const Outcome outcome(program_of(kTwoDays, kStepS, [](Heap& heap, int step, int) {
    if (step == 0) heap.take(1, 4096 * kMiB);
    if (step < kFiveMinutesBefore) heap.borrow(2, 10 * kMiB);
    if (step >= kFiveMinutesBefore) heap.take(2, 10 * kMiB);
  }));
  expect_five_minutes_of(outcome, 2 * kMiB);
}

TEST(TwoDays, SoIsOneBlockThatIsMadeEverLarger) {
  const Outcome outcome(
      program_of(kTwoDays, kStepS, [block = std::make_shared<Heap::Block>()](Heap& heap, int step, int) {
        if (step == 0 || step >= kFiveMinutesBefore)
          heap.give(std::exchange(*block, heap.take(2, (1 + std::max(0, step - kFiveMinutesBefore)) * 10 * kMiB)));
      }));
  expect_five_minutes_of(outcome, 2 * kMiB);
}

// It takes a block every `every` steps, until it frees them all at `freed`. Line 2 does the work.
Program filling(int every, int freed) {
  return program_of(400, 0.1, [=, kept = std::make_shared<std::deque<Heap::Block>>()](Heap& heap, int step, int) {
    if (step < freed && step % every == every / 2) kept->push_back(heap.take(1, 4 * kMiB));
    for (; step == freed && !kept->empty(); kept->pop_back()) heap.give(kept->back());
    if (step % 2 == 0 && step < 395) heap.borrow(2, 8 * kMiB);
  });
}

TEST(Fate, AFewStepsThatAreFreedWhileTheWorkGoesOnAreARemark) {
  const Outcome outcome(filling(45, 360));
  EXPECT_EQ(outcome.leaks().verdict, Leaks::Verdict::none);
  ASSERT_EQ(outcome.leaks().released.size(), 1);
  EXPECT_EQ(outcome.line_of(outcome.leaks().released.front()), 1);
  EXPECT_NEAR(outcome.leaks().released.front().grounds.released_s, 36, 1);
}

TEST(Fate, WorkThatNoReadingMeetsCountsToo) {
  const auto body = [kept = std::make_shared<std::deque<Heap::Block>>()](Heap& heap, int step, int) {
    if (step % 50 == 25) kept->push_back(heap.take(1, 4 * kMiB));
    for (; step == 396 && !kept->empty(); kept->pop_back()) heap.give(kept->back());
    if (step == 0 || step >= 396) heap.give(heap.take(2, 100 * kMiB));
  };
  const Outcome outcome(program_of(400, 0.1, body));
  EXPECT_EQ(outcome.leaks().verdict, Leaks::Verdict::none);
  EXPECT_EQ(outcome.leaks().released.size(), 1);
}

TEST(Fate, LongGrowthThatIsFreedOnTheWayOutIsALeak) {
  const Outcome outcome(filling(2, 396));
  ASSERT_EQ(outcome.leaks().found.size(), 1);
  EXPECT_EQ(outcome.line_of(outcome.leaks().found.front()), 1);
  EXPECT_NEAR(outcome.leaks().found.front().bytes_per_s, 20 * kMiB, kMiB);
}

// For the last tenth of 40 s, a line that has not run before keeps its blocks: on rank 0, or on all.
Program new_line(bool others_keep_them) {
  const auto body = [=](Heap& heap, int step, int rank) {
    if (step == 0) heap.take(1, 100 * kMiB);
    if (step >= 360 && (rank == 0 || others_keep_them)) heap.take(2, kMiB);
    if (step >= 360 && rank != 0 && !others_keep_them) heap.borrow(2, kMiB);
  };
  return program_of(400, 0.1, body, 4);
}

TEST(Young, ARiseThatMayBeANewPhaseIsNeitherALeakNorNone) {
  const Outcome outcome(new_line(true));
  EXPECT_EQ(outcome.leaks().verdict, Leaks::Verdict::too_short);
  EXPECT_THAT(outcome.leaks().found, IsEmpty());
  ASSERT_EQ(outcome.leaks().too_young.size(), 1);
  EXPECT_NEAR(outcome.leaks().too_young.front().grounds.since_s, 36, 0.6);
}

TEST(Young, TheSameRiseIsALeakWhereTheOtherRanksFreeTheirBlocks) {
  const Outcome outcome(new_line(false));
  ASSERT_EQ(outcome.leaks().found.size(), 1);
  EXPECT_THAT(outcome.leaks().found.front().ranks, ElementsAre(0));
  EXPECT_EQ(outcome.leaks().found.front().grounds.controls, 3);
}

}  // namespace
}  // namespace memtrace::generated
