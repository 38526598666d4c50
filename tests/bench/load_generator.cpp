// Plays a large job to the real aggregator, over the real protocol, with the agent's own encoder.
// Usage: memtrace-load-generator RANKS SECONDS OUTPUT [HISTORY [NODES]]. It connects by TCP, so run it in a network
// namespace. With HISTORY, the ranks have already run for that many seconds. One rank leaks 2 KiB a second. With NODES,
// that many nodes then fill their memory in 4 s, and it ends as if they had been killed. It prints a word at each
// stage, and the aggregator logs its commits to standard error.
#include <fmt/core.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "agent/history/rank_brief.h"
#include "agent/history/stack_history.h"
#include "agent/watch/danger_sense.h"
#include "share/lib/job/launch.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/job/rescue.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/user_error.h"
#include "share/lib/transport/sockets.h"

namespace memtrace {
namespace {

using namespace agent;

constexpr int kRanksPerNode = 32;
constexpr int kDistinctRanks = 16;
constexpr int kStacks = 4000;  // LAMMPS has about 3,500
constexpr int kBusyStacks = 200;
constexpr int kReadingsPerSend = 10;
constexpr int kLeakingRank = 7;
constexpr int kLeakingLine = 4711;
constexpr int kFillingLine = 4712;
constexpr Bytes kNodeLimit = Bytes{64} << 30;
constexpr double kFillingS = 4;

void announce(const char* stage) {
  fmt::print("{}\n", stage);
  std::fflush(stdout);
}

// The same code on every rank, with figures of its own.
class SimulatedRank {
 public:
  SimulatedRank(int seed, int ranks, bool leaks)
      : leaks_(leaks),
        random_(seed),
        record_(protocol::history_budget(ranks)),
        history_(protocol::history_budget(ranks).series) {
    process_ = &record_.processes.at(record_.add_process());
    process_->facts.command = "simulated";
    process_->facts.has_ledger = true;
    CallTree& tree = record_.tree;
    const ModuleIndex module = tree.add_module({"5151", "/simulated/app"});
    std::mt19937 code(1);
    for (int stack = 0; stack < kStacks; ++stack) {
      auto frame = static_cast<FrameId>(code() % tree.frames().size());
      for (int depth = 0; depth < 3; ++depth) {
        const bool is_leak = stack == kStacks - 1 && depth == 2;
        frame = tree.add_frame(frame, tree.add_location({module, is_leak ? kLeakingLine : code() % 3000 + 1}));
      }
      process_->usage.push_back({.stack = frame});
      allocate(process_->usage.back(), stack < kBusyStacks ? 1 << 20 : 4096);
    }
  }

  void advance(double from_s, double to_s, int readings) {
    for (int reading = 1; reading <= readings; ++reading) {
      const double time_s = from_s + (to_s - from_s) * reading / readings;
      Usage& leak = process_->usage.back();
      if (leaks_) leak.live = leak.at_peak = leak.allocated = static_cast<Bytes>(time_s * 2048);
      for (int stack = 0; stack < kBusyStacks; ++stack) allocate(process_->usage[stack], 1 << 20);
      history_.take_levels(*process_, record_.tree, time_s);
      history_.observe(*process_, time_s);
      record_.tree_pss.observe(time_s, static_cast<Bytes>(random_() % (1 << 30)));
    }
    process_->condense();
    record_.facts.end_s = process_->facts.end_s = to_s;
  }

  // From a line that it has never used before.
  void fill(Bytes bytes, double time_s, const std::vector<Danger>& dangers) {
    CallTree& tree = record_.tree;
    const FrameId stack = tree.add_frame(kRootFrame, tree.add_location({0, kFillingLine}));
    if (process_->usage.back().stack != stack) process_->usage.push_back({.stack = stack, .allocations = 1});
    Usage& usage = process_->usage.back();
    usage.live = usage.at_peak = usage.allocated = bytes;
    process_->condense();
    process_->tables.recent_growth = {{stack, MemoryKind::heap, 0, bytes}};
    record_.tables.dangers = dangers;
    record_.tree_pss.observe(time_s, bytes);
    record_.facts.tree_pss.raise(bytes, time_s);
    record_.facts.node_pss.raise(bytes * kRanksPerNode, time_s);
    record_.facts.end_s = process_->facts.end_s = time_s;
  }

  [[nodiscard]] wire::Update brief() const { return encode_brief(record_, job::RescueSlot::kMostBytes); }

  void end() { record_.facts.end = process_->facts.end = {EndKind::exit, 0}; }

  std::string take_update(bool full_state) {
    std::string bytes = record_.encode_update(full_state).SerializeAsString();
    record_.mark_sent();
    return bytes;
  }

 private:
  void allocate(Usage& usage, int largest) {
    usage.live = usage.at_peak = static_cast<Bytes>(random_() % largest);
    usage.allocated += usage.live;
    usage.live_blocks = 1;
    ++usage.allocations;
  }

  bool leaks_;
  std::mt19937 random_;
  RankRecord record_;
  ProcessRecord* process_;
  StackHistory history_;
};

std::string host_of(std::size_t node) { return fmt::format("node{:04}", node); }

std::size_t model_of(int rank) { return rank == kLeakingRank ? kDistinctRanks : rank % kDistinctRanks; }

wire::FromNode message_from(std::size_t node) {
  wire::FromNode message;
  message.set_protocol(protocol::kProtocolVersion);
  message.set_host(host_of(node));
  return message;
}

wire::FromNode names_for(const wire::NameRequest& request, std::size_t node) {
  wire::FromNode message = message_from(node);
  message.set_names_for(request.covers());
  for (const auto& wanted : request.wanted()) {
    auto& module = *message.mutable_names()->add_modules();
    module.set_id(wanted.module().id());
    for (const std::uint64_t address : wanted.addresses()) {
      auto& entry = *module.add_addresses();
      entry.set_address(address);
      auto& symbol = *entry.add_symbols();
      symbol.set_function(fmt::format("simulated::function_{}", address));
      symbol.set_file("simulated.cpp");
      symbol.set_line(static_cast<std::int32_t>(address));
    }
  }
  return message;
}

class Cluster {
 public:
  Cluster(const wire::Launch& launch, const wire::Rendezvous& rendezvous, double history_s)
      : launch_(launch), history_s_(history_s) {
    for (int first = 0; first < launch.job().size(); first += kRanksPerNode) {
      nodes_.push_back(transport::connect_to_aggregator(context_, rendezvous, rendezvous.endpoints(0)));
    }
    for (int seed = 0; seed <= kDistinctRanks; ++seed) {
      ranks_.push_back(std::make_unique<SimulatedRank>(seed, launch.job().size(), seed == kDistinctRanks));
      if (history_s > 0) ranks_.back()->advance(0, history_s, 2 * Series::kBuckets);
    }
  }

  // Spreads one update of each rank over the period. The last ones come at once, as ranks end together.
  void send_round(double from_s, double to_s, bool is_last) {
    std::vector<std::string> updates;
    for (const auto& rank : ranks_) {
      rank->advance(history_s_ + from_s, history_s_ + to_s, kReadingsPerSend);
      if (is_last) rank->end();
      updates.push_back(rank->take_update(sequence_ == 0));
    }
    ++sequence_;
    if (is_last) {
      listen(launch_.started_s() + from_s);
      announce("ended");
    }
    for (int rank = 0; rank < launch_.job().size(); ++rank) {
      send(rank, updates[model_of(rank)], false);
      if (rank % kRanksPerNode == 0 && !is_last)
        listen(launch_.started_s() + from_s + (to_s - from_s) * rank / launch_.job().size());
    }
  }

  // The last `count` nodes do as their agents would, from half of their limit up to it. One look serves them all.
  void fill_nodes(double from_s, int count) {
    const int size = launch_.job().size();
    const int first = std::max(0, static_cast<int>(nodes_.size()) - count) * kRanksPerNode;
    std::vector<job::RescueSlot> slots;
    for (wire::Launch launch = launch_; std::ssize(slots) < size - first;) {
      launch.set_rank(first + static_cast<int>(slots.size()));
      slots.emplace_back(launch, host_of(launch.rank() / kRanksPerNode), launch.rank() % kRanksPerNode);
    }
    DangerSense sense(size, kRanksPerNode);
    std::vector<Danger> dangers;
    int rescues = 0;
    double cost_s = 0;
    double next_alarm_s = 0;
    for (double age_s = 0; age_s < kFillingS; age_s += sense.wait_s(0)) {
      listen(launch_.started_s() + from_s + age_s);
      const double time_s = history_s_ + from_s + age_s;
      const auto used = static_cast<Bytes>(kNodeLimit * (1 + age_s / kFillingS) / 2);
      const auto order = sense.look({time_s, kNodeLimit, LimitSource::cgroup, used, kNodeLimit - used}, dangers);
      if (order == DangerSense::Order::none) continue;
      for (const auto& rank : ranks_) rank->fill((used - kNodeLimit / 2) / kRanksPerNode, time_s, dangers);
      const double began_s = os::thread_cpu_s();
      for (int rank = first; rank < size; ++rank) {
        if (!slots[rank - first].write(ranks_[model_of(rank)]->brief(), host_of(rank / kRanksPerNode)))
          throw std::runtime_error("a rescue failed");
      }
      cost_s += os::thread_cpu_s() - began_s;
      ++rescues;
      if (order != DangerSense::Order::alarm || age_s < next_alarm_s) continue;
      next_alarm_s = age_s + alarm_period_s(size);
      std::vector<std::string> updates;
      updates.reserve(ranks_.size());
      for (const auto& rank : ranks_) updates.push_back(rank->take_update(false));
      ++sequence_;
      for (int rank = first; rank < size; ++rank) send(rank, updates[model_of(rank)], true);
    }
    announce(
        fmt::format("{} rescues of {:.0f} us for each rank", rescues, 1e6 * cost_s / rescues / (size - first)).c_str());
  }

  // Returns how many ranks have heard that their data is stored.
  int listen(double until_s) {
    std::this_thread::sleep_for(os::time_until(until_s));
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      while (const auto received = transport::receive(nodes_[node])) {
        const auto reply = protocol::parse<wire::ToNode>(received->body.to_string_view()).value();
        if (reply.has_name_request())
          transport::send(nodes_[node], names_for(reply.name_request(), node).SerializeAsString());
        for (const wire::ToRank& to_rank : reply.ranks())
          stored_ += to_rank.outcome().state() == wire::Outcome::STORED ? 1 : 0;
      }
    }
    return stored_;
  }

 private:
  void send(int rank, const std::string& update, bool is_urgent) {
    wire::Update own;
    own.set_rank(rank);
    own.set_sequence(sequence_);
    own.set_urgent(is_urgent);
    if (sequence_ == 1) *own.mutable_job() = launch_.job();
    wire::FromNode message = message_from(rank / kRanksPerNode);
    message.set_update(update + own.SerializeAsString());  // joined messages merge
    if (!transport::send(nodes_[rank / kRanksPerNode], message.SerializeAsString()))
      throw std::runtime_error("a queue is full");
  }

  const wire::Launch& launch_;
  double history_s_;
  zmq::context_t context_;
  std::vector<zmq::socket_t> nodes_;
  std::vector<std::unique_ptr<SimulatedRank>> ranks_;
  std::uint64_t sequence_ = 0;
  int stored_ = 0;
};

int generate(int ranks, double seconds, const std::string& output, double history_s, int filling) {
  job::Identity identity = job::identify(getpid());
  identity.size = ranks;
  identity.spans_nodes = true;
  wire::Settings settings;
  settings.set_output(output);
  settings.set_verbose(true);
  const job::JobFolder folder = job::JobFolder::join(identity.key);
  wire::Launch launch = job::plan_launch(settings, identity, {"simulated"}, true);
  launch.mutable_job()->set_key(identity.key);
  launch.set_job_folder(folder.path());
  job::start_aggregator(launch, folder);

  std::optional<wire::Rendezvous> rendezvous;
  for (int tries = 0; tries < 1000 && !(rendezvous = job::find_rendezvous(launch)); ++tries) usleep(10'000);
  Cluster cluster(launch, rendezvous.value(), history_s);
  const double period_s = protocol::send_period_s(ranks);
  const int rounds = std::max(1, static_cast<int>(seconds / period_s));
  for (int round = 1; round <= rounds; ++round) {
    if (round == 2) announce("known");
    if (round == rounds) announce("ending");
    cluster.send_round((round - 1) * period_s, round * period_s, round == rounds && filling == 0);
  }
  if (filling > 0) {
    cluster.fill_nodes(rounds * period_s, filling);
    _exit(0);
  }
  for (const double deadline_s = os::now_s() + 120; os::now_s() < deadline_s;) {
    if (cluster.listen(os::now_s() + 0.05) < ranks) continue;
    announce("stored");
    return 0;
  }
  throw std::runtime_error("the aggregator did not store every rank");
}

}  // namespace
}  // namespace memtrace

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&] {
    if (argc < 4 || argc > 6)
      throw memtrace::UserError("wrong arguments", "give RANKS SECONDS OUTPUT [HISTORY [NODES]]");
    return memtrace::generate(std::stoi(argv[1]), std::stod(argv[2]), argv[3], argc >= 5 ? std::stod(argv[4]) : 0,
                              argc == 6 ? std::stoi(argv[5]) : 0);
  });
}
