#include "simulated_cluster.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <thread>

#include "agent/watch/danger_sense.h"
#include "share/lib/job/rescue.h"
#include "share/lib/protocol/codec.h"

namespace memtrace::simulated {
namespace {

constexpr std::size_t kHealthyKinds = 16;
constexpr std::size_t kSlowKind = kHealthyKinds;
constexpr std::size_t kSuddenKind = kHealthyKinds + 1;
constexpr int kSlowRank = 7;
constexpr int kReadingsPerSend = 10;
// An agent's, of a ledger of this size.
constexpr double kReadingIntervalS = 1.5;
constexpr double kTickS = 0.1;
constexpr double kFillingS = 4;

std::string host_of(int node) { return fmt::format("node{:04}", node); }

job::JobFolder folder_for(const wire::Launch& launch, int node) {
  const fs::path path = os::private_folder(fs::path(launch.job_folder()) / host_of(node));
  return {path, os::Descriptor::open(path, O_RDONLY | O_DIRECTORY)};
}

}  // namespace

void announce(std::string_view stage) {
  fmt::print("{}\n", stage);
  std::fflush(stdout);
}

Cluster::Node::Node(zmq::context_t& context, const wire::Launch& launch, int number, int first_rank)
    : folder(folder_for(launch, number)),
      shared(folder.path()),
      leader({}, context, launch, folder, shared, host_of(number)),
      agents(transport::make_socket(context, zmq::socket_type::dealer, 4096)) {
  agents.set(zmq::sockopt::routing_id, std::to_string(first_rank));
  agents.connect(transport::ipc_endpoint(folder.descriptor(), transport::kLeaderSocket));
}

Cluster::Cluster(const wire::Launch& launch, const wire::Rendezvous& rendezvous, double history_s)
    : launch_(launch),
      ranks_on_node_(ranks_on_node(launch.job().size())),
      sudden_rank_(launch.job().size() - 3),
      context_(1, 1 << 16),
      namer_(transport::connect_to_aggregator(context_, rendezvous, rendezvous.endpoints(0))),
      senders_(launch.job().size(), {{launch.job().size(), launch.started_s()}}) {
  for (int first = 0; first < launch.job().size(); first += ranks_on_node_)
    nodes_.emplace_back(context_, launch, first / ranks_on_node_, first);
  for (std::size_t kind = 0; kind <= kSuddenKind; ++kind) {
    Rank& rank = kinds_.emplace_back(static_cast<int>(kind), launch.job().size(), launch.started_s());
    if (kind == kSlowKind) rank.leak(kSlowLine, 0, 2048);
    if (history_s > 0) rank.advance(history_s, 2 * Series::kBuckets);
  }
}

std::size_t Cluster::kind_of(int rank) const {
  return rank == kSlowRank ? kSlowKind : rank == sudden_rank_ ? kSuddenKind : rank % kHealthyKinds;
}

void Cluster::look(int rank) {
  agent::SendPace& pace = senders_[rank].pace;
  if (!pace.takes_turns()) return;
  pace.hear(kinds_[kind_of(rank)].likeness(), false, nodes_[rank / ranks_on_node_].shared.models(),
            rank % ranks_on_node_, os::now_s());
}

void Cluster::send(int rank, const Rank::Updates& updates) {
  Sender& sender = senders_[rank];
  const bool is_whole = !sender.pace.is_outline();
  const bool was_whole = std::exchange(sender.was_whole, is_whole);
  wire::Update own;
  own.set_rank(rank);
  own.set_sequence(++sender.sequence);
  own.set_urgency(sender.pace.urgency());
  if (!is_whole) own.mutable_job()->set_key(launch_.job().key());
  if (is_whole && !was_whole) *own.mutable_job() = launch_.job();
  const std::string& update = !is_whole ? updates.outline : was_whole ? updates.changes : updates.whole;
  // Joined messages merge.
  if (!transport::send(nodes_[rank / ranks_on_node_].agents, update + own.SerializeAsString()))
    throw std::runtime_error("a queue is full");
  sender.pace.sent(os::now_s(), true);
}

// The leaders' symbolizers find no such program.
void Cluster::send_names() {
  wire::FromNode message;
  message.set_protocol(protocol::kProtocolVersion);
  auto& module = *message.mutable_names()->add_modules();
  module.set_id(kModuleId);
  for (int line = 1; line <= kSuddenLine; line = line == kUsualLines ? kSlowLine : line + 1) {
    auto& entry = *module.add_addresses();
    entry.set_address(line);
    auto& symbol = *entry.add_symbols();
    symbol.set_function(fmt::format("simulated::function_{}", line));
    symbol.set_file("simulated.cpp");
    symbol.set_line(line);
  }
  transport::send(namer_, message.SerializeAsString());
}

void Cluster::send_round(double from_s, double to_s, bool is_last) {
  const int size = launch_.job().size();
  const bool sudden_is_apart = std::isfinite(next_sudden_reading_s_) && !is_last;
  if (is_last) work(launch_.started_s() + from_s);
  if (is_last) next_sudden_reading_s_ = INFINITY;
  std::vector<Rank::Updates> updates(kinds_.size());
  for (std::size_t kind = 0; kind < kinds_.size() - (sudden_is_apart ? 1 : 0); ++kind) {
    kinds_[kind].advance(age_s(), kReadingsPerSend);
    if (is_last) kinds_[kind].end();
    updates[kind] = kinds_[kind].take_updates();
  }
  const auto send_ranks = [&](int first, int last) {
    for (int rank = first; rank < std::min(last, size); ++rank) {
      if (rank == sudden_rank_ && sudden_is_apart) continue;
      look(rank);
      send(rank, updates[kind_of(rank)]);
    }
  };
  const bool is_first = senders_[0].sequence == 0;
  if (is_last) announce("ended");
  // Names are taken only for a module that a rank has reported.
  send_ranks(0, 1);
  while (is_first && !fs::exists(launch_.settings().output())) work(os::now_s() + kTickS);
  if (is_first) send_names();
  const int ticks = is_last ? 1 : static_cast<int>((to_s - from_s) / kTickS);
  for (int tick = 0; tick < ticks; ++tick) {
    send_ranks(std::max(1L, 1L * size * tick / ticks), 1L * size * (tick + 1) / ticks);
    if (!is_last) work(launch_.started_s() + from_s + (tick + 1) * kTickS);
  }
}

void Cluster::start_sudden_leak() {
  kinds_[kSuddenKind].advance(age_s(), kReadingsPerSend);
  kinds_[kSuddenKind].leak(kSuddenLine, age_s(), 4 << 20);
  next_sudden_reading_s_ = os::now_s() + kReadingIntervalS;
  announce("leaking");
}

void Cluster::follow_sudden_rank() {
  if (os::now_s() >= next_sudden_reading_s_) {
    next_sudden_reading_s_ = os::now_s() + kReadingIntervalS;
    kinds_[kSuddenKind].advance(age_s(), 1);
    look(sudden_rank_);
  }
  if (std::isfinite(next_sudden_reading_s_) && os::now_s() >= senders_[sudden_rank_].pace.next_s())
    send(sudden_rank_, kinds_[kSuddenKind].take_updates());
}

void Cluster::fill_nodes(double from_s, int count) {
  const int size = launch_.job().size();
  const int first = std::max(0, static_cast<int>(nodes_.size()) - count) * ranks_on_node_;
  std::vector<job::RescueSlot> slots;
  for (wire::Launch launch = launch_; std::ssize(slots) < size - first;) {
    launch.set_rank(first + static_cast<int>(slots.size()));
    slots.emplace_back(launch, host_of(launch.rank() / ranks_on_node_), launch.rank() % ranks_on_node_);
  }
  next_sudden_reading_s_ = INFINITY;
  agent::DangerSense sense(size, ranks_on_node_);
  std::vector<Danger> dangers;
  int rescues = 0;
  double cost_s = 0;
  double next_alarm_s = 0;
  work(launch_.started_s() + from_s);
  from_s = age_s();
  announce("filling");
  for (double filled_s = 0; filled_s < kFillingS; filled_s += sense.wait_s(0)) {
    work(launch_.started_s() + from_s + filled_s);
    const double time_s = from_s + filled_s;
    const auto used = static_cast<Bytes>(kNodeLimit * (1 + filled_s / kFillingS) / 2);
    const auto order =
        sense.look({launch_.started_s() + time_s, kNodeLimit, LimitSource::cgroup, used, kNodeLimit - used}, dangers);
    if (order == agent::DangerSense::Order::none) continue;
    for (Rank& rank : kinds_) rank.fill((used - kNodeLimit / 2) / ranks_on_node_, time_s, dangers);
    const double began_s = os::thread_cpu_s();
    for (int rank = first; rank < size; ++rank) {
      if (!slots[rank - first].write(kinds_[kind_of(rank)].brief(), host_of(rank / ranks_on_node_)))
        throw std::runtime_error("a rescue failed");
    }
    cost_s += os::thread_cpu_s() - began_s;
    ++rescues;
    if (order != agent::DangerSense::Order::alarm || filled_s < next_alarm_s) continue;
    next_alarm_s = filled_s + protocol::alarm_period_s(size);
    std::vector<Rank::Updates> updates(kinds_.size());
    std::ranges::transform(kinds_, updates.begin(), &Rank::take_updates);
    for (int rank = first; rank < size; ++rank) {
      look(rank);
      senders_[rank].pace.hear_alarm(os::now_s());
      send(rank, updates[kind_of(rank)]);
    }
  }
  announce(fmt::format("{} rescues of {:.0f} us for each rank", rescues, 1e6 * cost_s / rescues / (size - first)));
}

bool Cluster::work(double until_s) {
  do {
    follow_sudden_rank();
    for (Node& node : nodes_) {
      node.leader.work(os::now_s(), false);
      while (const auto received = transport::receive(node.agents)) {
        const auto word = protocol::parse<wire::ToRank>(received->body.to_string_view()).value();
        node.is_stored |= word.outcome().state() == wire::Outcome::STORED;
      }
    }
    while (transport::receive(namer_)) {
    }
    std::this_thread::sleep_for(os::time_until(std::min(until_s, os::now_s() + kTickS)));
  } while (os::now_s() < until_s);
  return std::ranges::all_of(nodes_, &Node::is_stored);
}

}  // namespace memtrace::simulated
