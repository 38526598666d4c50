// The aggregator's socket. It admits only a client that holds the key made for this job.
#pragma once

#include "share/lib/job/job_folder.h"
#include "share/lib/transport/sockets.h"

namespace memtrace::aggregator {

class Listener {
 public:
  // Listens in the job's folder and, only if other nodes need it, on TCP.
  Listener(const wire::Launch& launch, const job::JobFolder& folder);

  [[nodiscard]] const wire::Rendezvous& rendezvous() const { return rendezvous_; }

  void wait(double deadline_s, const os::Descriptor& also = {});
  std::optional<transport::Received> receive() { return transport::receive(socket_); }
  void send(std::string_view peer, const wire::ToNode& message) {
    transport::send_to(socket_, peer, message.SerializeAsString());
  }

 private:
  void authenticate();

  zmq::context_t context_;
  zmq::socket_t authenticator_;
  zmq::socket_t socket_;
  wire::Rendezvous rendezvous_;
};

}  // namespace memtrace::aggregator
