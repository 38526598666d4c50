// The agent that holds a node's lock also speaks for the node: it relays between the other agents and the aggregator,
// and has addresses named. It keeps no state of theirs, so any other agent can take its place.
#pragma once

#include <memory>

#include "agent/node/node_shared_state.h"
#include "agent/node/uplink.h"
#include "share/lib/job/naming.h"
#include "share/lib/os/clock.h"

namespace memtrace::agent {

class Leader {
 public:
  // Null if another agent leads.
  static std::unique_ptr<Leader> try_to_lead(zmq::context_t& context, const wire::Launch& launch,
                                             const job::JobFolder& folder, NodeSharedState& shared_state);

  Leader(os::Descriptor lock, zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder,
         NodeSharedState& shared_state, std::string host);

  // While memory `is_tight`, the symbolizer runs only for a rank that has ended, or for the user.
  void work(double now_s, bool is_tight);

  // Returns when it next has work of its own.
  double add_inputs(std::vector<zmq::pollitem_t>& inputs);

  // Tells the aggregator of ranks whose agents were killed. Returns whether any agent is left.
  bool call_roll();

 private:
  void take(const wire::ToNode& message, double now_s);
  void name_addresses(double now_s, bool is_tight);

  os::Descriptor lock_;
  const job::JobFolder& folder_;
  NodeSharedState& shared_state_;
  zmq::socket_t agents_;
  Uplink uplink_;
  std::optional<wire::NameRequest> name_request_;
  std::optional<job::Naming> naming_;
  std::uint64_t naming_request_ = 0;
  double began_s_ = os::now_s();
  double naming_began_s_ = 0;
  double next_naming_s_ = 0;
  double next_roll_call_s_ = 0;
};

}  // namespace memtrace::agent
