// A node's one connection to the aggregator. It finds the rendezvous, tries every address in it at once,
// since a host may have interfaces that others cannot reach, and keeps the first that answers.
#pragma once

#include "share/lib/job/job_folder.h"
#include "share/lib/transport/sockets.h"

namespace memtrace::agent {

class Uplink {
 public:
  Uplink(zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder, std::string host);

  [[nodiscard]] bool is_up() const { return clock_offset_s_.has_value(); }

  // Also keeps trying to connect.
  std::optional<wire::ToNode> receive(double now_s);

  // Adds the node's name and clock.
  void send(wire::FromNode message);

  // Returns when it next has work of its own.
  double add_inputs(std::vector<zmq::pollitem_t>& inputs);

 private:
  void try_to_connect(double now_s);
  void stamp(wire::FromNode& message) const;

  zmq::context_t& context_;
  const wire::Launch& launch_;
  const job::JobFolder& folder_;
  std::string host_;
  std::uint64_t seat_ = 0;  // the job folder's file system
  std::string server_key_;  // of the aggregator that the sockets lead to
  std::vector<zmq::socket_t> sockets_;
  std::optional<double> clock_offset_s_;
  double next_try_s_ = 0;
};

}  // namespace memtrace::agent
