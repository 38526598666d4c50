// Ranks of a very large job, from their likeness through the stream and the file to the verdict.
#include "aggregator/model/outlines.h"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "agent/history/rank_outline.h"
#include "agent/history/stack_history.h"
#include "agent/node/send_pace.h"
#include "aggregator/analysis/leaks/leaks.h"
#include "aggregator/ingest/ingest.h"

namespace memtrace {
namespace {

constexpr int kHugeJob = 100'000;
constexpr Bytes kBallast = 100 << 20;

// It holds a ballast, has a noisy stack, and may leak at a line. Its frames are numbered by its seed.
struct AlikeRank {
  AlikeRank(int seed, int line, Bytes leak_per_s) : random(seed), per_s(leak_per_s) {
    CallTree& tree = record.tree;
    const ModuleIndex module = tree.add_module({"aa", "/app"});
    for (int unused = 0; unused < seed % 5; ++unused)
      tree.add_frame(kRootFrame, tree.add_location({module, 90U + unused}));
    for (const std::uint64_t address : {1, 2, line})
      main.usage.push_back(
          {.stack = tree.add_frame(kRootFrame, tree.add_location({module, address})), .allocations = 1});
    main.facts.has_ledger = true;
  }

  void read(double now_s) {
    const std::array<Bytes, 3> levels{kBallast, static_cast<Bytes>(random() % (256 << 10)),
                                      per_s * static_cast<Bytes>(now_s)};
    for (std::size_t row = 0; row < levels.size(); ++row)
      main.usage[row].live = main.usage[row].at_peak = main.usage[row].allocated = levels[row];
    history.take_levels(main, record.tree, now_s);
    history.observe(main, now_s);
    record.tree_pss.observe(now_s, kBallast + levels[2]);
    record.facts.tree_pss.raise(kBallast + levels[2], now_s);
    record.facts.end_s = main.facts.end_s = now_s;
    likeness = gauge.look(record, now_s);
    record.facts.likeness = likeness.whole;
  }

  std::mt19937 random;
  Bytes per_s;
  agent::RankRecord record{protocol::history_budget(kHugeJob)};
  agent::ProcessRecord& main = record.processes.at(record.add_process());
  agent::StackHistory history{record.budget().series};
  agent::LikenessGauge gauge;
  agent::Likeness likeness;
  agent::SendPace pace{kHugeJob, 0};
};

class HugeJob : public testing::Test {
 protected:
  void add(int count, int line = 3, Bytes per_s = 0) {
    for (int each = 0; each < count; ++each) ranks_.emplace_back(std::ssize(ranks_), line, per_s);
  }

  void run_until(double end_s) {
    while (now_s_ < end_s) {
      ++now_s_;
      for (std::uint32_t slot = 0; slot < ranks_.size(); ++slot) {
        ranks_[slot].read(now_s_);
        ranks_[slot].pace.hear(ranks_[slot].likeness, false, *board_, slot, now_s_);
      }
    }
  }

  Job stored() {
    Job job;
    aggregator::Ingest ingest(job);
    for (int number = 0; AlikeRank & rank : ranks_) {
      rank.record.facts.end = rank.main.facts.end = {EndKind::exit, 0};
      wire::Update update =
          rank.pace.is_outline() ? agent::encode_outline(rank.record) : rank.record.encode_update(true);
      update.set_rank(number++);
      update.set_sequence(1);
      update.mutable_job()->set_key("key");
      update.mutable_job()->set_size(static_cast<int>(ranks_.size()));
      wire::FromNode message;
      message.set_update(update.SerializeAsString());
      EXPECT_EQ(ingest.apply(message).verdict, aggregator::Ingest::Verdict::applied);
    }
    job.finished = true;
    find_models(job);
    return job;
  }

  static analysis::Leaks leaks_in(const Job& job) {
    return analysis::find_leaks(job, analysis::overview_of(job), analysis::Sites(job, {}), {});
  }

  std::unique_ptr<agent::ModelBoard> board_ = std::make_unique<agent::ModelBoard>();
  std::deque<AlikeRank> ranks_;
  double now_s_ = 0;
};

TEST_F(HugeJob, RanksThatAreAlikeShareOneModelAndStillAddUp) {
  add(40);
  run_until(300);
  const Job job = stored();
  EXPECT_THAT(lookalikes_in(job), testing::ElementsAre(testing::Pair(testing::_, testing::SizeIs(39))));
  const analysis::Sites sites(job, {});
  EXPECT_EQ(sites[0].usage.at_peak().value, 40 * kBallast);
  EXPECT_GT(sites[0].usage.at_peak().error, 0);
  EXPECT_EQ(sites[0].ranks.size(), 40);
  EXPECT_EQ(leaks_in(job).verdict, analysis::Leaks::Verdict::none);
}

TEST_F(HugeJob, ALeakIsOfTheRanksThatHaveItWhicheverIsTheModel) {
  add(1, 3, 8 << 10);
  add(10);
  add(3, 4, 8 << 10);
  run_until(300);
  const Job job = stored();
  EXPECT_EQ(std::ranges::count_if(job.ranks, [](const auto& rank) { return !rank.second.is_outline(); }), 3);
  std::vector<std::vector<int>> found;
  for (const analysis::Leak& leak : leaks_in(job).found) {
    found.push_back(leak.ranks);
    EXPECT_NEAR(leak.live.value, 300 * (8 << 10) * leak.ranks.size(), 0.05 * leak.live.value);
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre(testing::ElementsAre(0), testing::ElementsAre(11, 12, 13)));
}

TEST_F(HugeJob, ARankThatStartsToLeakGoesFirstAndTheOthersKeepTheirTurn) {
  add(5);
  run_until(300);
  for (AlikeRank& rank : ranks_) rank.pace.sent(now_s_, true);
  ranks_[3].per_s = 1 << 20;
  run_until(306);
  for (const AlikeRank& rank : ranks_) {
    const bool leaks = &rank == &ranks_[3];
    EXPECT_EQ(rank.pace.next_s() <= now_s_, leaks);
    EXPECT_EQ(rank.pace.urgency(), leaks ? wire::Update::DEPARTURE : wire::Update::ROUTINE);
  }
  EXPECT_FALSE(ranks_[3].pace.is_outline());
}

TEST_F(HugeJob, RanksBeyondTheRoomForModelsAreAGapAndNoAllClear) {
  for (int line = 3; line < 23; ++line) add(1, line, 2 << 10);
  run_until(400);
  const analysis::Leaks leaks = leaks_in(stored());
  EXPECT_EQ(leaks.verdict, analysis::Leaks::Verdict::incomplete);
  ASSERT_EQ(leaks.gaps.size(), 1);
  EXPECT_EQ(std::pair(leaks.gaps[0].kind, leaks.gaps[0].ranks.size()), std::pair(GapKind::no_model, 4UL));
}

TEST_F(HugeJob, AnOutlineTakesThePlaceOfAModelThatIsLeftOut) {
  add(4, 3, 8 << 10);
  run_until(300);
  Job job = stored();
  job.ranks.erase(lookalikes_in(job).begin()->first);
  settle_models(job);
  EXPECT_EQ(leaks_in(job).found.at(0).ranks.size(), 3);
}

}  // namespace
}  // namespace memtrace
