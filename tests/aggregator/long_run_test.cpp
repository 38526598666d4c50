// Two days of a rank, on a simulated clock, through its agent's record and the aggregator's model.
#include <gtest/gtest.h>
#include <malloc.h>

#include <random>

#include "agent/history/level_history.h"
#include "agent/history/rank_record.h"
#include "agent/history/stack_history.h"
#include "aggregator/ingest/ingest.h"
#include "aggregator/store/job_file.h"
#include "share/lib/profile/gauge_names.h"

namespace memtrace {
namespace {

using namespace agent;

// It has LAMMPS's stacks, of which one leaks. Each minute it makes a mark and runs a child.
class LongRun {
 public:
  explicit LongRun(int ranks)
      : ranks_(ranks),
        record_(protocol::history_budget(ranks)),
        main_(record_.processes.at(record_.add_process())),
        history_(protocol::history_budget(ranks).series) {
    const ModuleIndex module = record_.tree.add_module({"5151", "/app"});
    for (std::uint64_t address = 1; address <= kStacks; ++address) {
      const FrameId frame = record_.tree.add_frame(FrameId(address / 4), record_.tree.add_location({module, address}));
      main_.usage.push_back({.stack = frame, .allocations = 1});
    }
  }

  void run_until(int hours) {
    for (; minute_ < 60 * hours; ++minute_) {
      // The same large ones each time, so that every series is full, and some others.
      for (std::uint64_t step = 0; step < 400; ++step) {
        const bool is_large = step < 200;
        Usage& usage = main_.usage[is_large ? step : 200 + random_() % (kStacks - 200)];
        usage.allocated += usage.live =
            static_cast<Bytes>(is_large ? (16 << 20) + random_() % (1 << 20) : random_() % 4096);
        ++usage.allocations;
      }
      main_.usage[0].live = Bytes{minute_} << 16;
      history_.take_levels(main_, record_.tree, 60.0 * minute_);
      for (int second = 0; second < 60; second += 5) read(60.0 * minute_ + second);
      tables_.add_mark(main_, {"step " + std::to_string(minute_), 60.0 * minute_}, std::vector<Level>(kStacks));
      tables_.follow_growth(main_, 60.0 * minute_);
      main_.condense();
      run_child();
      send();
    }
  }

  Job job;

 private:
  static constexpr std::uint64_t kStacks = 4000;

  void read(double time_s) {
    history_.observe(main_, time_s);
    record_.tree_pss.observe(time_s, static_cast<Bytes>(random_() % (1 << 30)));
    record_.gauges.observe({gauge::kMemory, gauge::kInBytes}, time_s, static_cast<double>(random_() % (1 << 30)));
    record_.facts.end_s = main_.facts.end_s = time_s;
  }

  void run_child() {
    const ProcessId id = record_.add_process();
    ProcessRecord& child = record_.processes.at(id);
    child.facts.command = "checkpoint" + std::to_string(minute_);
    child.facts.end_s = (child.facts.start_s = 60.0 * minute_) + 10;
    child.usage.push_back({.stack = FrameId{1}, .allocations = 2});
    record_.retire(id);
  }

  void send() {
    wire::Update update = record_.encode_update(minute_ == 0);
    record_.mark_sent();
    update.set_sequence(minute_ + 1);
    update.mutable_job()->set_key("key");
    update.mutable_job()->set_size(ranks_);
    wire::FromNode message;
    message.set_update(update.SerializeAsString());
    ASSERT_EQ(ingest_.apply(message).verdict, aggregator::Ingest::Verdict::applied);
  }

  int ranks_;
  int minute_ = 0;
  std::mt19937 random_{1};
  RankRecord record_;
  ProcessRecord& main_;
  StackHistory history_;
  LevelHistory tables_;
  aggregator::Ingest ingest_{job};
};

double heap_in_use() {
#if __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
#else
  const auto heap = mallinfo();
#endif
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

TEST(LongRun, TakesNoMoreMemoryAfterTwoDaysThanAfterSixHoursAndFitsItsBudget) {
  for (const int ranks : {1, 10'000}) {
    const double before = heap_in_use();
    LongRun run(ranks);
    run.run_until(6);
    const double early = heap_in_use() - before;
    run.run_until(48);
    EXPECT_LE(heap_in_use() - before, 1.05 * early) << ranks << " ranks";

    // What the rank adds to the file, which all ranks' code and tables share.
    const std::size_t with_rank = aggregator::encode_job(run.job).size();
    run.job.ranks.clear();
    EXPECT_LT(with_rank - aggregator::encode_job(run.job).size(), std::min(1 << 20, (512 << 20) / ranks))
        << ranks << " ranks";
  }
}

}  // namespace
}  // namespace memtrace
