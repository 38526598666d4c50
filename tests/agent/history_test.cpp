#include <gtest/gtest.h>

#include <random>

#include "agent/history/rank_record.h"
#include "agent/history/stack_history.h"
#include "agent/node/node_shared_state.h"
#include "agent/watch/resident_gauge.h"
#include "share/lib/job/job_folder.h"

namespace memtrace {
namespace {

using namespace agent;

Series::Point point_at(const Series& series, double time_s) {
  Series::Point found{0, 0, 0};
  for (const Series::Point& point : series.points()) {
    if (point.bucket <= static_cast<int>(time_s / series.step_s())) found = point;
  }
  return found;
}

TEST(Series, StaysBoundedAndBracketsEveryReadingOfATwoDayRun) {
  for (int seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    Series series;
    std::vector<std::pair<double, Bytes>> readings{{0.001, 500}};
    while (readings.back().first < 48 * 3600) {
      const auto [time_s, value] = readings.back();
      series.observe(time_s, value);
      readings.emplace_back(time_s * 1.002 + 0.003, random() % 4 == 0 ? random() % 1000 : value);
    }
    readings.pop_back();
    ASSERT_LE(series.points().size(), Series::kBuckets);
    for (const auto& [time_s, value] : readings) {
      const Series::Point point = point_at(series, time_s);
      ASSERT_TRUE(point.min <= value && value <= point.max) << "at " << time_s;
    }
  }
}

TEST(Series, KeepsOnePointForAFigureThatStandsStill) {
  Series series;
  for (int second = 0; second < 10000; ++second) series.observe(second, 42);
  EXPECT_EQ(series.points().size(), 1);
}

class Stacks {
 public:
  Stacks(int count, int callers) {
    for (int i = 0; i < count; ++i) {
      const FrameId outer = tree_.add_frame(kRootFrame, tree_.add_location({kNoModule, 10000U + i}));
      const LocationId caller = tree_.add_location({kNoModule, 1U + i % callers});
      record.usage.push_back({.stack = tree_.add_frame(outer, caller), .allocations = 1});
    }
  }

  void read(double time_s) {
    history_.take_levels(record, tree_, time_s);
    history_.observe(record, time_s);
  }

  ProcessRecord record;

 private:
  CallTree tree_;
  StackHistory history_{16};
};

TEST(StackHistory, KeepsItsBudgetAndItsPartsAddUpAtEveryMoment) {
  std::mt19937 random(3);
  Stacks stacks(300, 40);
  for (int bucket = 0; bucket < 200; ++bucket) {
    for (int i = 0; i < 10; ++i)
      stacks.record.usage[random() % 300].live = static_cast<Bytes>(random() % (1000L << bucket / 10));
    stacks.read((bucket + 0.5) * Series::kFirstStepS);
  }
  EXPECT_EQ(stacks.record.series.size(), 16 + 2);
  for (int bucket = 0; bucket < 200; ++bucket) {
    Bytes parts_less_total = 0;
    for (const auto& [key, series] : stacks.record.series) {
      parts_less_total +=
          point_at(series, (bucket + 0.5) * Series::kFirstStepS).max * (key.subject == Subject::total ? -1 : 1);
    }
    EXPECT_EQ(parts_less_total, 0) << "in bucket " << bucket;
  }
}

TEST(StackHistory, FindsRoomForASmallLeakAmongLargerStableStacks) {
  Stacks stacks(100, 100);
  for (Usage& usage : stacks.record.usage) usage.live = 8 << 20;
  for (int second = 0; second < 100; ++second) {
    stacks.record.usage[99].live = second * (40L << 10);
    stacks.read(second);
  }
  EXPECT_TRUE(stacks.record.series.contains({Subject::stack, MemoryKind::heap, stacks.record.usage[99].stack}));
}

TEST(StackHistory, ListsASmallLeakEarlyAmongStacksThatWander) {
  std::mt19937 random(4);
  Stacks stacks(200, 200);
  for (int second = 0; second < 1000; second += 5) {
    for (Usage& usage : stacks.record.usage) usage.live = static_cast<Bytes>(random() % (1 << 20));
    stacks.record.usage[199].live = second * 2048L;
    stacks.read(second);
  }
  const Series& leak = stacks.record.series.at({Subject::stack, MemoryKind::heap, stacks.record.usage[199].stack});
  EXPECT_LT(leak.points().front().bucket * leak.step_s(), 300);
}

TEST(RankRecord, StaysBoundedHoweverManyProcessesComeAndGo) {
  RankRecord rank;
  for (int i = 0; i < 5000; ++i) {
    const ProcessId id = rank.add_process();
    ProcessRecord& process = rank.processes.at(id);
    process.facts.command = "command" + std::to_string(i % 1000);
    process.facts.end_s = i % 2 == 0 ? 1 : 100;
    process.usage.push_back({.allocations = 1});
    rank.retire(id);
  }
  double allocations = 0;
  for (const auto& [id, process] : rank.processes) allocations += process.usage.at(0).allocations;
  EXPECT_EQ(allocations, 5000);
  EXPECT_LT(rank.processes.size(), 150);
}

TEST(RankRecord, LeavesAGapOnlyForASummedProcessThatGrew) {
  RankRecord rank;
  for (int i = 0; i < 40; ++i) {
    const ProcessId id = rank.add_process();
    ProcessRecord& process = rank.processes.at(id);
    const bool leaks = i == 3 || i >= 38;  // the first is kept apart, and judged
    process.facts.command = "step";
    process.facts.end_s = 10;
    for (int second = 0; second < 10; ++second)
      process.series_of({Subject::total}).observe(second, (leaks ? second : std::min(second, 2)) << 20);
    rank.retire(id);
  }
  EXPECT_EQ(rank.tables.gaps, (std::vector<Gap>{{GapKind::summed_processes, "step", 0, 2}}));
}

TEST(RankRecord, SumsTheTablesOfShortProcesses) {
  RankRecord rank;
  for (int i = 1; i <= 300; ++i) {
    const ProcessId id = rank.add_process();
    ProcessRecord& process = rank.processes.at(id);
    process.facts.peak_rss = i == 7 ? 5000 : i;
    process.facts.end = {EndKind::exit, i % 2};
    process.tables.marks = {{"of " + std::to_string(i)}};
    process.tables.os_calls = {{i, "read", 2, 3, i, i}, {i + 1000, "read", 1, 1, i, i}, {i, "write", 1, 1, 1, 1}};
    process.tables.slow_calls = {{i, "read", 0, 301 - i}};
    process.tables.copies = {{FrameId(i % 2), "host_to_device", 1, 10, 0.5}};
    process.tables.device_uses = {{"gpu", "cuda", "Card", 100, 5, i}};
    process.tables.failures.emplace_back().time_s = i;
    rank.retire(id);
  }
  ASSERT_EQ(rank.processes.size(), 1U);
  const ProcessRecord& sum = rank.processes.begin()->second;
  EXPECT_EQ(std::tuple(sum.facts.count, sum.facts.peak_rss, sum.facts.end.code), std::tuple(300, 5000, std::nullopt));
  const ProcessTables& tables = sum.tables;
  EXPECT_EQ(tables.os_calls, (std::vector<OsCalls>{{0, "read", 900, 1200, 1, 300}, {0, "write", 300, 300, 1, 1}}));
  EXPECT_EQ(tables.copies, (std::vector<Copies>{{FrameId{1}, "host_to_device", 150, 1500, 75},
                                                {FrameId{0}, "host_to_device", 150, 1500, 75}}));
  EXPECT_EQ(tables.device_uses, (std::vector<DeviceUse>{{"gpu", "cuda", "Card", 100, 0, 300}}));
  EXPECT_EQ(tables.marks.at(0).name, "of 7");
  EXPECT_EQ(std::tuple(tables.slow_calls.size(), tables.slow_calls.front().seconds, tables.slow_calls.back().seconds),
            std::tuple(256U, 45, 300));
  EXPECT_EQ(std::tuple(tables.failures.size(), tables.failures.back().time_s), std::tuple(layout::kFailures, 300));
}

TEST(ResidentGauge, CarriesPssBetweenReadingsAndSeesASpike) {
  ResidentGauge gauge;
  EXPECT_EQ(gauge.take({.rss = 100, .high_water = 100, .anonymous = 20}, proc::PageTotals{40, 100, 20}).pss, 40);
  const auto reading = gauge.take({.rss = 130, .high_water = 600, .anonymous = 50}, std::nullopt);
  EXPECT_EQ(reading.pss, 70);
  EXPECT_EQ(reading.highest_pss, 540);
}

TEST(ResidentGauge, MemoryFreedBetweenTheTwoFilesOfAReadingDoesNotPassForShared) {
  ResidentGauge gauge;
  EXPECT_EQ(gauge.take({.rss = 380, .high_water = 380, .anonymous = 300}, proc::PageTotals{40, 100, 20}).pss, 320);
  EXPECT_EQ(gauge.take({.rss = 100, .high_water = 600, .anonymous = 20}, std::nullopt).highest_pss, 540);
}

TEST(ResidentGauge, LeavesWhatMemtraceHoldsOutOfTheNeed) {
  ResidentGauge gauge;
  EXPECT_EQ(gauge.take({.rss = 100, .high_water = 100, .anonymous = 60}, proc::PageTotals{90, 100, 60}, {20, 10})
                .highest_need,
            60);
  // The ledger's new pages are not yet in PSS.
  EXPECT_EQ(gauge.take({.rss = 150, .high_water = 150, .anonymous = 90}, std::nullopt, {50, 30}).highest_need, 60);
  // A table that has shrunk since was still there at the spike.
  EXPECT_EQ(gauge.take({.rss = 110, .high_water = 350, .anonymous = 50}, std::nullopt, {10, 30}).highest_need, 260);
}

TEST(ResidentGauge, GoesByRssWhereTheKernelDoesNotCountAnonymousMemory) {
  EXPECT_EQ(ResidentGauge().take({.rss = 380, .anonymous = 380}, proc::PageTotals{40, 100, 20}).pss, 320);
}

TEST(NodeSharedState, CountsASharedWindowOnceWhileSomeRanksSharesAreStale) {
  constexpr Bytes kWindow = 64 << 20;
  const job::JobFolder folder = job::JobFolder::join(job::identify(getpid()).key);
  NodeSharedState first(folder.path());
  NodeSharedState second(folder.path());
  const auto holding = [](Bytes share, Bytes mapped, double read_s) {
    return Resident{.pss = 100 + share,
                    .shared_pss = share,
                    .shared_rss = mapped,
                    .pss_read_s = read_s,
                    .segment_pss = share,
                    .segment_rss = mapped};
  };
  first.post(holding(kWindow, kWindow, 1), 1, 100);
  EXPECT_EQ(second.post(holding(kWindow / 2, kWindow, 2), 2, 100), 200 + kWindow);
  // Each then maps a second window of its own, which only their shares reveal.
  first.post(holding(kWindow * 3 / 2, 2 * kWindow, 3), 3, 100);
  second.post(holding(kWindow * 3 / 2, 2 * kWindow, 3), 3, 100);
  first.post(holding(kWindow * 3 / 2, 2 * kWindow, 4), 4, 100);
  EXPECT_EQ(second.post(holding(kWindow * 3 / 2, 2 * kWindow, 4), 4, 100), 200 + 3 * kWindow);
}

}  // namespace
}  // namespace memtrace
