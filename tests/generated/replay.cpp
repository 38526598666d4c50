#include "replay.h"

#include <csignal>
#include <unordered_set>

#include "../runtime/test_ledger.h"
#include "agent/ledger/ledger_intake.h"
#include "aggregator/ingest/ingest.h"
#include "runtime/record/sampler.h"

namespace memtrace::generated {
namespace {

constexpr double kOriginS = 1e9;  // after any reading of the real clock
constexpr Bytes kNodeMemory = Bytes{256} << 30;

double simulated_s = 0;

class SimulatedRank : public Heap {
 public:
  SimulatedRank(const Program& program, int rank) : program_(program), rank_(rank) {
    simulated_s = 0;
    ledger_->header().started_ns = static_cast<std::int64_t>(kOriginS * 1e9);
    ledger_->set_interval(program.interval);
    sampler_.start(program.seed * 64 + rank, program.interval);
    record_.facts.start_s = main_.facts.start_s = kOriginS;
    record_.tables.limits.emplace_back().limit = kNodeMemory;
    intake_.adopt(LedgerReader::open(os::Descriptor::open(ledger_.file(), O_RDONLY)).value());
  }

  Block take(int line, double size) override {
    const auto bytes = static_cast<std::uint64_t>(size);
    const float weight = sampler_.skips(bytes) ? 0 : sampler_.weigh(bytes, program_.interval);
    if (weight == 0) return 0;
    if (!stacks_.contains(line)) stacks_[line] = ledger_.stack(line);
    const Block block = std::exchange(next_, next_ + (bytes | 15) + 1);
    ledger_->allocate_block({block, bytes, weight, stacks_[line]});
    live_.insert(block);
    return block;
  }

  void give(Block block) override {
    if (live_.erase(block) != 0) ledger_->free_block(block);
  }

  void borrow(int line, double size) override { borrowed_.push_back(take(line, size)); }

  wire::Update run() {
    const Step step = program_.start(rank_);
    for (int number = 0; number < program_.steps; ++number) {
      step(*this, number);
      pass(0.7 * program_.step_s);
      for (const Block block : std::exchange(borrowed_, {})) give(block);
      pass(0.3 * program_.step_s);
    }
    while (program_.ending == Program::Ending::frees_all && !live_.empty()) give(*live_.begin());
    pass(0.01);
    intake_.read(kOriginS + simulated_s, LedgerIntake::Reading::settled);
    record_.facts.end_s = main_.facts.end_s = kOriginS + simulated_s;
    const bool is_killed = program_.ending == Program::Ending::is_killed;
    record_.facts.end = main_.facts.end = is_killed ? End{EndKind::signal, SIGKILL} : End{EndKind::exit, 0};
    main_.condense();
    wire::Update update = record_.encode_update(true);
    update.set_rank(rank_);
    update.set_sequence(1);
    update.mutable_job()->set_key("key");
    update.mutable_job()->set_size(program_.ranks);
    return update;
  }

 private:
  // An agent reads twice in each bucket of a series or more. Beyond its first seconds, once in each half step is as
  // good.
  void pass(double seconds) {
    const double until_s = simulated_s + seconds;
    if (next_reading_s_ < until_s) {
      simulated_s = std::max(simulated_s, next_reading_s_);
      intake_.hurry();
      intake_.read(kOriginS + simulated_s, LedgerIntake::Reading::paced);
      next_reading_s_ = simulated_s + std::clamp(simulated_s / 128, Series::kFirstStepS, 1.0);
    }
    simulated_s = until_s;
  }

  const Program& program_;
  int rank_;
  TestLedger ledger_;
  runtime::Sampler sampler_;
  RankRecord record_;
  ProcessRecord& main_ = record_.processes.at(record_.add_process());
  LedgerIntake intake_{record_, main_};
  std::map<int, runtime::StackId> stacks_;
  std::unordered_set<Block> live_;
  std::vector<Block> borrowed_;
  Block next_ = 1 << 20;
  double next_reading_s_ = 0;
};

Job job_of(const Program& program) {
  const auto real_clock = std::exchange(runtime::Ages::clock_ns, [] {
    return static_cast<std::int64_t>(kOriginS * 1e9) + static_cast<std::int64_t>(simulated_s * 1e9);
  });
  Job job;
  aggregator::Ingest ingest(job);
  for (int rank = 0; rank < program.ranks; ++rank) {
    wire::FromNode message;
    message.set_host("node");
    message.set_clock_offset_s(-kOriginS);
    message.set_update(SimulatedRank(program, rank).run().SerializeAsString());
    if (ingest.apply(message).verdict != aggregator::Ingest::Verdict::applied) throw std::logic_error("refused");
    job.ranks.at(rank).end_delivered = true;
  }
  job.finished = true;
  runtime::Ages::clock_ns = real_clock;
  return job;
}

}  // namespace

Outcome::Outcome(const Program& program)
    : job_(job_of(program)),
      overview_(overview_of(job_)),
      sites_(job_, {}),
      leaks_(find_leaks(job_, overview_, sites_, {})) {}

int Outcome::line_of(const analysis::Leak& leak) const {
  if (!leak.site) return 0;
  const FrameId stack = sites_[*leak.site].heaviest_stack;
  return static_cast<int>(job_.tree.locations()[job_.tree.frames()[stack].location].address);
}

}  // namespace memtrace::generated
