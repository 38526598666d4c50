// Which gaps a job has, and which of them bear on a question.
#include "aggregator/analysis/overview/gaps.h"

#include <gmock/gmock.h>

#include <random>

namespace memtrace {
namespace {

using analysis::find_gaps;
using analysis::gaps_for;
using analysis::Question;
using testing::ElementsAre;

using testing::IsEmpty;

Job whole_job(int ranks) {
  Job job;
  job.finished = true;
  job.facts.size = ranks;
  for (int number = 0; number < ranks; ++number) {
    Rank& rank = job.ranks[number];
    rank.end_delivered = true;
    rank.facts.end = {EndKind::exit, 0};
    rank.facts.end_s = rank.processes[ProcessId{}].facts.end_s = 100;
  }
  return job;
}

auto is_gap(GapKind kind, const std::vector<int>& ranks) {
  return testing::AllOf(testing::Field(&analysis::JobGap::kind, kind), testing::Field(&analysis::JobGap::ranks, ranks));
}

TEST(Gaps, OnlyThoseThatCouldChangeTheAnswerBearOnAQuestion) {
  Job job = whole_job(5);
  job.ranks.erase(4);
  job.ranks[3].end_delivered = false;
  job.ranks[3].facts.end_s = 40;
  for (const int rank : {0, 2}) job.ranks[rank].tables.gaps = {{gap_of(layout::Loss::no_stack), "app", 60}};
  job.ranks[1].tables.gaps = {{gap_of(layout::Loss::unknown_python), "python"}};
  const auto gaps = find_gaps(job);
  const auto lost = is_gap(GapKind::rank_lost, {3});
  const auto missing = is_gap(GapKind::rank_missing, {4});
  const auto full = is_gap(gap_of(layout::Loss::no_stack), {0, 2});
  EXPECT_EQ(gaps_for(gaps, Question::anything).size(), 4U);
  EXPECT_THAT(gaps_for(gaps, Question::growth), ElementsAre(lost, missing, full));
  EXPECT_THAT(gaps_for(gaps, Question::peak), ElementsAre(lost, missing));
  EXPECT_THAT(gaps_for(gaps, Question::growth, {.ranks = {1}}), IsEmpty());
  EXPECT_THAT(gaps_for(gaps, Question::growth, {.ranks = {0, 3}, .stretches = {{0, {10, 50}}, {3, {10, 50}}}}),
              ElementsAre(lost));

  job.facts.chosen = {0, 1, 2, 3};
  EXPECT_THAT(gaps_for(find_gaps(job), Question::peak), ElementsAre(lost));
}

TEST(Gaps, APauseIsOneOnlyIfMemoryGrewUnrecordedInIt) {
  constexpr Bytes kLarge = 64 << 20;
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Job job = whole_job(1);
    const double from_s = 10 + static_cast<double>(random() % 300) / 10;
    const double to_s = from_s + static_cast<double>(random() % 300) / 10;
    job.ranks[0].tables.pauses = {{from_s, to_s + 0.1}};
    const bool leaks = trial % 2 == 0;
    History resident{0.5, {}};
    History recorded{0.5, {}};
    for (int bucket = 0; bucket < 200; ++bucket) {
      // A block comes just before the pause, and another just after. Both are recorded.
      const auto known = [&](double time_s) {
        return kLarge * ((time_s > from_s ? 1 : 0) + (time_s > to_s + 0.2 ? 1 : 0));
      };
      const auto all = [&](double time_s) {
        return known(time_s) + (leaks && time_s > (from_s + to_s) / 2 ? 4 << 20 : 0);
      };
      const double time_s = bucket * 0.5;
      recorded.samples.push_back({time_s, known(time_s), known(time_s + 0.49)});
      resident.samples.push_back({time_s, all(time_s), all(time_s + 0.49)});
    }
    job.ranks[0].processes[ProcessId{}].series = {{{Subject::anonymous}, resident}, {{Subject::total}, recorded}};
    const auto gaps = gaps_for(find_gaps(job), Question::growth);
    ASSERT_EQ(gaps.size(), leaks ? 1U : 0U) << trial;
    if (leaks) {
      EXPECT_EQ(gaps[0].grown, 4 << 20) << trial;
    }
  }
}

}  // namespace
}  // namespace memtrace
