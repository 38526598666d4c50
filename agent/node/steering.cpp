#include "agent/node/steering.h"

#include <fcntl.h>

#include "agent/os/clock.h"
#include "agent/os/process.h"
#include "agent/protocol/codec.h"
#include "agent/protocol/limits.h"
#include "agent/transport/sockets.h"

namespace memtrace {

std::optional<wire::Answers> give_order(const wire::Rendezvous& rendezvous, const wire::Order& order) {
  constexpr double kGreetingS = 10;
  constexpr double kAnswerS = 600;  // the aggregator gives up on silent ranks well before
  zmq::context_t context;
  std::vector<zmq::socket_t> sockets;
  std::vector<std::string> endpoints(rendezvous.endpoints().begin(), rendezvous.endpoints().end());
  const auto folder = Descriptor::open(rendezvous.job_folder(), O_RDONLY | O_DIRECTORY);
  if (folder && rendezvous.host() == host_name()) endpoints = {ipc_endpoint(folder, kAggregatorSocket)};

  wire::FromNode message;
  message.set_protocol(kProtocolVersion);
  message.set_hello(true);
  for (const std::string& endpoint : endpoints) {
    send(sockets.emplace_back(connect_to_aggregator(context, rendezvous, endpoint)), message.SerializeAsString());
  }
  message.set_hello(false);
  *message.mutable_order() = order;
  bool ordered = false;
  for (double deadline_s = now_s() + kGreetingS; !sockets.empty() && now_s() < deadline_s;) {
    std::vector<zmq::pollitem_t> inputs;
    inputs.reserve(sockets.size());
    for (zmq::socket_t& socket : sockets) inputs.push_back(input_of(socket));
    wait_for(inputs, deadline_s);
    for (zmq::socket_t& socket : sockets) {
      const auto received = receive(socket);
      const auto reply = received ? parse<wire::ToNode>(received->body.to_string_view()) : std::nullopt;
      if (reply && reply->has_answers()) return reply->answers();
      if (!reply || std::exchange(ordered, true)) continue;
      send(socket, message.SerializeAsString());
      deadline_s = now_s() + kAnswerS;
    }
  }
  return std::nullopt;
}

}  // namespace memtrace
