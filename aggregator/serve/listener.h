// The aggregator's socket. It admits only a client that holds the key made for this job.
#pragma once

#include "agent/job/job_folder.h"
#include "agent/transport/sockets.h"

namespace memtrace {

class Listener {
 public:
  // Listens in the job's folder and, only if other nodes need it, on TCP.
  Listener(const wire::Launch& launch, const JobFolder& folder);

  [[nodiscard]] const wire::Rendezvous& rendezvous() const { return rendezvous_; }

  void wait(double deadline_s, const Descriptor& also = {});
  std::optional<Received> receive() { return memtrace::receive(socket_); }
  void send(std::string_view peer, const wire::ToNode& message) { send_to(socket_, peer, message.SerializeAsString()); }

 private:
  void answer_doorman();

  zmq::context_t context_;
  zmq::socket_t doorman_;
  zmq::socket_t socket_;
  wire::Rendezvous rendezvous_;
};

}  // namespace memtrace
