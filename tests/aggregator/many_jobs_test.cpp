#include "aggregator/analysis/compare/many_jobs.h"

#include <gmock/gmock.h>

namespace memtrace::analysis {
namespace {

using testing::ElementsAre;
using testing::Field;

constexpr Bytes kGiB = 1 << 30;

Amount at_line(std::int64_t line, const std::string& build, Bytes bytes) {
  const KeptPlace place{"heap", "solve", "/src/solve.c", line, "app", 0, "app"};
  return {std::make_shared<Origin>(Origin{place, build}), bytes};
}

class ManyRuns : public testing::Test {
 protected:
  // An hour long, and after the one before it.
  JobDigest& add(Bytes peak, std::map<std::string, std::string> tags = {}) {
    JobDigest& job = jobs_.emplace_back();
    job.program = "app";
    job.tags = std::move(tags);
    job.duration_s = 3600;
    job.started_unix_s = 3600 * static_cast<double>(jobs_.size());
    job.is_whole = true;
    job.peak = job.recommended_mem = job.all_peaks = peak;
    return job;
  }

  std::vector<std::pair<std::size_t, std::size_t>> moves() {
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (const PeakMove& move : ManyJobs(jobs_, {}).moves) pairs.emplace_back(move.from, move.to);
    return pairs;
  }

  std::vector<JobDigest> jobs_;
};

TEST_F(ManyRuns, ALeakThatARebuildMovedIsOneRowAndTwoLinesOfOneBuildAreTwo) {
  add(kGiB).leaks = {at_line(10, "old", 100), at_line(50, "old", 1)};
  add(kGiB).leaks = {at_line(13, "new", 100)};
  add(kGiB).leaks = {at_line(53, "new", 1)};
  EXPECT_THAT(leaks_in(jobs_),
              ElementsAre(Field(&Finding::jobs, ElementsAre(1, 0)), Field(&Finding::jobs, ElementsAre(2, 0))));
}

TEST_F(ManyRuns, TheTasksOfAnArrayAreOneGroupAndEachIsComparedWithItsOwnKind) {
  for (const char* array : {"7", "8"}) {
    for (const int task : {1, 2}) {
      JobDigest& job =
          add(task * kGiB + (jobs_.size() == 3 ? kGiB : 0), {{"mesh", "fine"}, {"seed", std::to_string(task)}});
      job.array = array;
      job.task = std::to_string(task);
    }
  }
  const auto groups = group_jobs(jobs_, {});
  ASSERT_THAT(groups, ElementsAre(Field(&JobGroup::tags,
                                        ElementsAre(std::pair<const std::string, std::string>("mesh", "fine")))));
  EXPECT_EQ(groups[0].recommended_mem, 3 * kGiB);
  EXPECT_THAT(moves(), ElementsAre(std::pair(1UL, 3UL)));
}

TEST_F(ManyRuns, ASlowDriftIsAMoveAndARunThatDiedIsNone) {
  for (const Bytes percent : {100, 102, 104, 106, 108}) add(kGiB / 100 * percent);
  add(kGiB / 2).is_whole = false;
  EXPECT_THAT(moves(), ElementsAre(std::pair(0UL, 3UL)));
}

TEST_F(ManyRuns, TheSiteThatMovedAPeakIsFollowedThroughARebuild) {
  add(3 * kGiB, {{"commit", "a"}}).largest = {at_line(10, "a", 2 * kGiB), at_line(20, "a", kGiB)};
  add(4 * kGiB, {{"commit", "b"}}).largest = {at_line(15, "b", 2 * kGiB), at_line(25, "b", 2 * kGiB)};
  const ManyJobs many(jobs_, {});
  ASSERT_THAT(many.moves, ElementsAre(Field(&PeakMove::parts, ElementsAre(Field(&PeakMove::Part::before, kGiB)))));
  EXPECT_EQ(many.moves[0].parts[0].origin->place.line, 25);
}

TEST_F(ManyRuns, ProgramsThatRunSideBySideShareTheirRequest) {
  for (const Bytes peak : {kGiB, 3 * kGiB, kGiB}) {
    JobDigest& job = add(peak);
    job.all_requests = 8 * kGiB;
    job.allocation = "4711";
  }
  jobs_[1].started_unix_s = jobs_[0].started_unix_s;
  const Accounts accounts = draw_up_accounts(jobs_);
  EXPECT_NEAR(gib_hours(accounts.of_jobs[0]->asked), 2, 1e-9);
  EXPECT_NEAR(gib_hours(accounts.total.charge.asked), 16, 1e-9);
  EXPECT_NEAR(gib_hours(accounts.total.charge.wasted), 11, 1e-9);
}

TEST(ProgramOf, LooksPastWrappersAndInterpreters) {
  const auto of = [](std::vector<std::string> command, const char* running) {
    Job job;
    job.facts.command = std::move(command);
    job.ranks[0].processes[{}].facts.command = running;
    return program_of(job);
  };
  EXPECT_EQ(of({"./app", "in/app2", "train.py"}, "app"), "app");
  EXPECT_EQ(of({"env", "A=/b/app", "numactl", "-l", "/opt/a_name_of_more_than_15"}, "a_name_of_more_"),
            "a_name_of_more_than_15");
  EXPECT_EQ(of({"env", "/usr/bin/python3.11", "-u", "src/train.py", "1"}, "pt_main_thread"), "train.py");
  EXPECT_EQ(of({"python", "-m", "solver.main"}, "python"), "solver.main");
  EXPECT_EQ(of({"sh", "-ec", "./a; ./b"}, "b"), "b");
  EXPECT_EQ(of({"./solver", "R"}, "renamed"), "solver");
}

}  // namespace
}  // namespace memtrace::analysis
