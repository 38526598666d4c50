// From an agent's record, through updates and the job file, and back.
#include <gtest/gtest.h>

#include <random>

#include "agent/history/rank_record.h"
#include "agent/history/stack_history.h"
#include "aggregator/ingest/ingest.h"
#include "aggregator/model/merge.h"
#include "aggregator/store/job_file.h"
#include "share/lib/os/files.h"

namespace memtrace {
namespace {

using namespace agent;

using Verdict = aggregator::Ingest::Verdict;

class RandomRank {
 public:
  RandomRank(int number, int seed)
      : number_(number), random_(seed), main_(record_.processes.at(record_.add_process())) {}

  void step() {
    now_s_ += 0.01 + 0.1 * static_cast<double>(random_() % 10);
    CallTree& tree = record_.tree;
    const ModuleIndex module = tree.add_module({std::to_string(random_() % 5), "/lib"});
    const FrameId frame =
        tree.add_frame(FrameId(random_() % tree.frames().size()), tree.add_location({module, ++addresses_}));
    main_.usage.push_back({.stack = frame, .allocations = 1});
    Usage& usage = main_.usage[random_() % main_.usage.size()];
    usage.allocated += usage.live = static_cast<Bytes>(random_() % (addresses_ * addresses_ * 100));
    history_.take_levels(main_, tree, now_s_);
    history_.observe(main_, now_s_);
    record_.tree_pss.observe(now_s_, usage.live);
    record_.facts.end_s = main_.facts.end_s = now_s_;

    const ProcessId child = record_.add_process();
    record_.processes.at(child).facts.command = "child" + std::to_string(random_() % 3);
    record_.processes.at(child).usage.push_back({.stack = frame, .allocations = 2});
    if (last_child_ != ProcessId{}) record_.retire(last_child_);
    last_child_ = child;
  }

  wire::FromNode send(bool full_state, const std::string& job = "key") {
    wire::Update update = record_.encode_update(full_state);
    record_.mark_sent();
    update.set_rank(number_);
    update.set_sequence(++sequence_);
    update.mutable_job()->set_key(job);
    update.mutable_job()->set_size(2);
    wire::FromNode message;
    message.set_host("node" + std::to_string(number_));
    message.set_update(update.SerializeAsString());
    return message;
  }

 private:
  int number_;
  std::mt19937 random_;
  RankRecord record_;
  ProcessRecord& main_;
  StackHistory history_{8};
  double now_s_ = 0;
  std::uint64_t addresses_ = 0;
  std::uint64_t sequence_ = 0;
  ProcessId last_child_{};
};

// A rank with addresses for frame ids, since ids differ from job to job.
auto contents(const Job& job, int number) {
  const auto address = [&](FrameId frame) { return job.tree.locations()[job.tree.frames()[frame].location].address; };
  const Rank& rank = job.ranks.at(number);
  std::vector<std::tuple<ProcessFacts, std::vector<Usage>, std::map<SeriesKey, History>>> processes;
  for (const auto& [id, process] : rank.processes) {
    auto& [facts, usage, series] = processes.emplace_back(process.facts, process.usage, std::map<SeriesKey, History>());
    for (Usage& entry : usage) entry.stack = FrameId(address(entry.stack));
    for (const auto& [key, history] : process.series)
      series[{key.subject, key.kind, FrameId(address(key.stack))}] = history;
  }
  return std::tuple(rank.host, rank.tree_pss, processes);
}

Job job_of(const wire::FromNode& full_state) {
  Job job;
  EXPECT_EQ(aggregator::Ingest(job).apply(full_state).verdict, Verdict::applied);
  return job;
}

TEST(Stream, GivesTheFullStateFromChangesEvenWhenSomeAreLost) {
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937 network(seed);
    RandomRank rank(1, seed);
    Job job;
    aggregator::Ingest ingest(job);
    ingest.apply(rank.send(true));
    for (int step = 0; step < 200; ++step) {
      rank.step();
      const wire::FromNode changes = rank.send(false);
      if (step < 100 && network() % 10 == 0) continue;
      if (ingest.apply(changes).verdict == Verdict::out_of_step) ingest.apply(rank.send(true));
    }
    EXPECT_TRUE(contents(job, 1) == contents(job_of(rank.send(true)), 1)) << "seed " << seed;
  }
}

TEST(Stream, CarriesOnlyTheFramesOfTheStacksThatItReports) {
  RankRecord record({.stacks = 32});
  ProcessRecord& process = record.processes.at(record.add_process());
  for (std::uint64_t address = 1; address <= 1000; ++address) {
    const FrameId caller = record.tree.add_frame(kRootFrame, record.tree.add_location({kNoModule, address + 1000}));
    const FrameId stack = record.tree.add_frame(caller, record.tree.add_location({kNoModule, address}));
    process.usage.push_back({.stack = stack, .allocations = 1, .live = static_cast<Bytes>(address) << 20});
  }
  process.condense();
  EXPECT_EQ(record.encode_update(true).frame_parent_size(), 2 * 32);
}

TEST(Stream, RefusesAnotherJobsRanksAndKeepsWhatItHas) {
  RandomRank rank(0, 1);
  rank.step();
  Job job;
  aggregator::Ingest ingest(job);
  ingest.apply(rank.send(true));
  const auto before = contents(job, 0);
  rank.step();
  EXPECT_EQ(ingest.apply(rank.send(true, "other key")).verdict, Verdict::refused);
  EXPECT_EQ(ingest.apply(RandomRank(2, 1).send(true)).verdict, Verdict::refused);
  EXPECT_TRUE(contents(job, 0) == before);
}

TEST(Stream, TellsAnUpdateOfAnotherReleaseApart) {
  wire::FromNode message = RandomRank(0, 1).send(true);
  wire::Update older;
  older.ParseFromString(message.update());
  older.clear_protocol();
  message.set_update(older.SerializeAsString());
  Job job;
  EXPECT_EQ(aggregator::Ingest(job).apply(message).verdict, Verdict::other_release);
  EXPECT_TRUE(job.ranks.empty());
}

TEST(Stream, MovesMomentsToTheJobsClockAndLeavesDurations) {
  RankRecord record;
  ProcessFacts& sent = record.processes.at(record.add_process()).facts;
  sent.start_s = 1000;
  sent.own_cpu_s = 1000;
  sent.peaks[0] = {5, 1002};
  wire::Update update = record.encode_update(true);
  update.mutable_job()->set_key("key");
  update.mutable_job()->set_size(1);
  wire::FromNode message;
  message.set_clock_offset_s(-1000);
  message.set_update(update.SerializeAsString());
  const ProcessFacts facts = job_of(message).ranks.at(0).main().facts;
  EXPECT_EQ(std::tuple(facts.start_s, facts.own_cpu_s, facts.peaks[0], facts.peaks[1]),
            std::tuple(0, 1000, Peak{5, 2}, Peak()));
}

TEST(JobFile, GivesBackWhatWasMergedIntoIt) {
  Job job;
  std::vector<Job> parts;
  for (const int number : {0, 1}) {
    RandomRank rank(number, number);
    for (int step = 0; step < 5000; ++step) rank.step();  // several blocks of rows
    parts.push_back(job_of(rank.send(true)));
    merge_into(job, parts.back());
  }
  job.symbols[LocationId{1}] = {{"inlined", "a.h", 3}, {"caller \xff", "", 0}};
  const fs::path file = fs::path(testing::TempDir()) / ("memtrace-test-" + std::to_string(getpid()) + ".h5");
  os::replace_file(file, aggregator::encode_job(job));
  const Job read = aggregator::read_job(file);
  os::discard(file);
  EXPECT_EQ(read.symbols, job.symbols);
  for (const int number : {0, 1}) EXPECT_TRUE(contents(read, number) == contents(parts[number], number));
}

}  // namespace
}  // namespace memtrace
