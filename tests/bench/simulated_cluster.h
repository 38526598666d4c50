// Nodes whose real leaders pass simulated ranks' updates on to the real aggregator. The agent's own code decides which
// ranks are models, and when one that departs from the rest is sent.
#pragma once

#include <deque>

#include "agent/node/leader.h"
#include "agent/node/send_pace.h"
#include "simulated_rank.h"

namespace memtrace::simulated {

// Prints a word at once.
void announce(std::string_view stage);

class Cluster {
 public:
  // The ranks have already run for `history_s`. Rank 7 has leaked 2 KiB a second all along.
  // Times are seconds since they started.
  Cluster(const wire::Launch& launch, const wire::Rendezvous& rendezvous, double history_s);

  // Spreads one update of each rank over the period. The last ones come at once, as ranks end together.
  void send_round(double from_s, double to_s, bool is_last);
  // From now on, the third rank from the end leaks 4 MiB a second.
  void start_sudden_leak();
  // The last `count` nodes do as their agents would, from half of their limit up to it. One look serves them all.
  void fill_nodes(double from_s, int count);
  // Lets the leaders work until then. Returns whether every node has heard that its data is stored.
  bool work(double until_s);

 private:
  struct Node {
    Node(zmq::context_t& context, const wire::Launch& launch, int number, int first_rank);
    job::JobFolder folder;
    agent::NodeSharedState shared;
    agent::Leader leader;
    zmq::socket_t agents;  // one connection for all of them
    bool is_stored = false;
  };
  struct Sender {
    agent::SendPace pace;
    std::uint64_t sequence = 0;
    bool was_whole = false;
  };

  [[nodiscard]] std::size_t kind_of(int rank) const;
  [[nodiscard]] double age_s() const { return os::now_s() - launch_.started_s(); }
  void look(int rank);
  void send(int rank, const Rank::Updates& updates);
  void follow_sudden_rank();
  void send_names();

  const wire::Launch& launch_;
  int ranks_on_node_;
  int sudden_rank_;
  double next_sudden_reading_s_ = INFINITY;
  zmq::context_t context_;
  zmq::socket_t namer_;
  std::deque<Node> nodes_;
  std::deque<Rank> kinds_;
  std::vector<Sender> senders_;
};

}  // namespace memtrace::simulated
