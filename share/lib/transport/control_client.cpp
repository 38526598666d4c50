#include "share/lib/transport/control_client.h"

#include <fcntl.h>

#include "share/lib/os/clock.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/user_error.h"
#include "share/lib/transport/sockets.h"

namespace memtrace::transport {

std::optional<wire::Answers> send_request(const wire::Rendezvous& rendezvous, const wire::ControlRequest& request) {
  constexpr double kGreetingS = 10;
  constexpr double kAnswerS = 600;  // the aggregator gives up on silent ranks well before
  if (rendezvous.protocol() != protocol::kProtocolVersion) {
    throw UserError("the job runs under another version of memtrace",
                    "control it with the installation that started it");
  }
  zmq::context_t context;
  std::vector<zmq::socket_t> sockets;
  std::vector<std::string> endpoints(rendezvous.endpoints().begin(), rendezvous.endpoints().end());
  const auto folder = os::Descriptor::open(rendezvous.job_folder(), O_RDONLY | O_DIRECTORY);
  if (folder && rendezvous.host() == os::host_name()) endpoints = {ipc_endpoint(folder, kAggregatorSocket)};

  wire::FromNode message;
  message.set_protocol(protocol::kProtocolVersion);
  message.set_hello(true);
  for (const std::string& endpoint : endpoints) {
    send(sockets.emplace_back(connect_to_aggregator(context, rendezvous, endpoint)), message.SerializeAsString());
  }
  message.set_hello(false);
  *message.mutable_request() = request;
  bool is_sent = false;
  for (double deadline_s = os::now_s() + kGreetingS; !sockets.empty() && os::now_s() < deadline_s;) {
    std::vector<zmq::pollitem_t> inputs;
    inputs.reserve(sockets.size());
    for (zmq::socket_t& socket : sockets) inputs.push_back(input_of(socket));
    wait_for(inputs, deadline_s);
    for (zmq::socket_t& socket : sockets) {
      const auto received = receive(socket);
      const auto reply = received ? protocol::parse<wire::ToNode>(received->body.to_string_view()) : std::nullopt;
      if (reply && reply->has_answers()) return reply->answers();
      if (!reply || std::exchange(is_sent, true)) continue;
      send(socket, message.SerializeAsString());
      deadline_s = os::now_s() + kAnswerS;
    }
  }
  return std::nullopt;
}

}  // namespace memtrace::transport
