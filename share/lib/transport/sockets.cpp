#include "share/lib/transport/sockets.h"

#include <fmt/core.h>
#include <poll.h>

#include <cmath>

#include "share/lib/os/clock.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::transport {

zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type, int queue_length) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::sndhwm, queue_length);
  socket.set(zmq::sockopt::rcvhwm, queue_length);
  socket.set(zmq::sockopt::maxmsgsize, protocol::kMaxMessageBytes);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::reconnect_ivl, 5);
  socket.set(zmq::sockopt::reconnect_ivl_max, 500);
  return socket;
}

zmq::socket_t connect_to_aggregator(zmq::context_t& context, const wire::Rendezvous& rendezvous,
                                    const std::string& endpoint) {
  zmq::socket_t socket = make_socket(context, zmq::socket_type::dealer, 1024);
  socket.set(zmq::sockopt::curve_serverkey, rendezvous.server_public_key());
  socket.set(zmq::sockopt::curve_publickey, rendezvous.client_public_key());
  socket.set(zmq::sockopt::curve_secretkey, rendezvous.client_secret_key());
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://[") ? 1 : 0);
  // TCP backs off for minutes after a cut. A fresh connection is back as soon as the network is.
  socket.set(zmq::sockopt::tcp_maxrt, 10'000);
  socket.set(zmq::sockopt::connect_timeout, 2000);
  socket.connect(endpoint);
  return socket;
}

std::string ipc_endpoint(const os::Descriptor& folder, std::string_view name) {
  return fmt::format("ipc:///proc/self/fd/{}/{}", folder.get(), name);
}

bool send(zmq::socket_t& dealer, std::string_view bytes) {
  return dealer.send(zmq::buffer(bytes), zmq::send_flags::dontwait).has_value();
}

void send_to(zmq::socket_t& router, std::string_view peer, std::string_view bytes) {
  if (router.send(zmq::buffer(peer), zmq::send_flags::dontwait | zmq::send_flags::sndmore)) send(router, bytes);
}

std::optional<Received> receive(zmq::socket_t& socket) {
  Received received;
  if (!socket.recv(received.body, zmq::recv_flags::dontwait)) return std::nullopt;
  if (received.body.more()) received.peer = received.body.to_string();
  while (received.body.more() && socket.recv(received.body)) {
  }
  return received;
}

void wait_for(std::vector<zmq::pollitem_t>& items, double deadline_s) {
  // Not zmq::poll, which throws when a stopped process continues.
  zmq_poll(items.data(), static_cast<int>(items.size()), os::time_until(deadline_s).count());
}

// zmq_poll makes several system calls for each socket. While none is used, its descriptor alone tells of news.
void wait_for(std::vector<zmq::pollitem_t>& items, double deadline_s, const std::function<double()>& periodic_task) {
  double due_s = periodic_task();
  if (due_s < deadline_s) {
    if (zmq_poll(items.data(), static_cast<int>(items.size()), 0) != 0) return;
    std::vector<pollfd> files;
    files.reserve(items.size());
    for (const zmq::pollitem_t& item : items) {
      zmq::socket_ref socket(zmq::from_handle, item.socket);
      files.push_back({socket ? socket.get(zmq::sockopt::fd) : item.fd, POLLIN, 0});
    }
    while (due_s < deadline_s) {
      const std::int64_t left_ns = std::llround(std::max(0.0, due_s - os::now_s()) * 1e9);
      const timespec left{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
      if (ppoll(files.data(), files.size(), &left, nullptr) != 0) return;
      due_s = periodic_task();
    }
  }
  wait_for(items, deadline_s);
}

}  // namespace memtrace::transport
