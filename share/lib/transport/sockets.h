// ZeroMQ sockets as memtrace uses them: bounded queues, and sends that drop rather than wait.
// The stream survives a drop, since the aggregator notices the gap and asks for the full state.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <zmq.hpp>

#include "share/lib/os/descriptor.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::transport {

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, int queue_length);

// A leader's connection to the aggregator, which CURVE encrypts and authenticates.
zmq::socket_t connect_to_aggregator(zmq::context_t& context, const wire::Rendezvous& rendezvous,
                                    const std::string& endpoint);

// Names the socket through the open folder, as a path may be too long for a socket's address.
std::string ipc_endpoint(const os::Descriptor& folder, std::string_view name);
constexpr std::string_view kLeaderSocket = "leader.socket";
constexpr std::string_view kAggregatorSocket = "aggregator.socket";

bool send(zmq::socket_t& dealer, std::string_view bytes);
void send_to(zmq::socket_t& router, std::string_view peer, std::string_view bytes);

struct Received {
  std::string peer;  // on a router
  zmq::message_t body;
};
std::optional<Received> receive(zmq::socket_t& socket);

// Sleeps until something can be read, or until the deadline.
void wait_for(std::vector<zmq::pollitem_t>& items, double deadline_s);
// The same, with a task done meanwhile. The task returns when it is next due, and must use no ZeroMQ socket.
void wait_for(std::vector<zmq::pollitem_t>& items, double deadline_s, const std::function<double()>& periodic_task);
inline zmq::pollitem_t input_of(zmq::socket_t& socket) { return {socket.handle(), 0, ZMQ_POLLIN, 0}; }
inline zmq::pollitem_t input_of(const os::Descriptor& file) { return {nullptr, file.get(), ZMQ_POLLIN, 0}; }

}  // namespace memtrace::transport
