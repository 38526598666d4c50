#include "aggregator/serve/listener.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <memory>
#include <zmq_addon.hpp>

#include "share/lib/protocol/limits.h"

namespace memtrace::aggregator {
namespace {

constexpr int kMaxEndpoints = 32;

struct KeyPair {
  std::string public_key = std::string(40, '\0');
  std::string secret_key = std::string(40, '\0');

  KeyPair() { os::checked(zmq_curve_keypair(public_key.data(), secret_key.data()), "ZeroMQ was built without CURVE"); }
};

std::vector<std::string> own_addresses(int family) {
  ifaddrs* first = nullptr;
  os::checked(getifaddrs(&first), "cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  std::vector<std::string> addresses;
  for (const ifaddrs* entry = first; entry != nullptr && addresses.size() < kMaxEndpoints; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
    if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    const std::string address = text.data();
    if (family == AF_INET) addresses.push_back(address);
    if (family == AF_INET6 && address.find('%') == std::string::npos) addresses.push_back("[" + address + "]");
  }
  return addresses;
}

}  // namespace

Listener::Listener(const wire::Launch& launch, const job::JobFolder& folder)
    : authenticator_(context_, zmq::socket_type::rep),
      socket_(transport::make_socket(context_, zmq::socket_type::router, 64)) {
  const KeyPair server;
  const KeyPair client;
  rendezvous_.set_protocol(protocol::kProtocolVersion);
  rendezvous_.set_job_key(launch.job().key());
  rendezvous_.set_started_unix_s(launch.job().started_unix_s());
  rendezvous_.set_host(os::host_name());
  rendezvous_.set_job_folder(folder.path());
  rendezvous_.set_server_public_key(server.public_key);
  rendezvous_.set_client_public_key(client.public_key);
  rendezvous_.set_client_secret_key(client.secret_key);

  authenticator_.set(zmq::sockopt::linger, 0);
  authenticator_.bind("inproc://zeromq.zap.01");
  socket_.set(zmq::sockopt::zap_domain, "memtrace");
  socket_.set(zmq::sockopt::curve_server, 1);
  socket_.set(zmq::sockopt::curve_secretkey, server.secret_key);
  socket_.set(zmq::sockopt::sndhwm, 4096);
  socket_.set(zmq::sockopt::backlog, 4096);
  socket_.set(zmq::sockopt::linger, 1000);  // the last answers are sent as we leave
  socket_.bind(transport::ipc_endpoint(folder.descriptor(), transport::kAggregatorSocket));
  if (!launch.listens_on_tcp()) return;

  std::vector<std::string> addresses = own_addresses(AF_INET);
  if (addresses.empty()) {
    addresses = own_addresses(AF_INET6);
    socket_.set(zmq::sockopt::ipv6, addresses.empty() ? 0 : 1);
  }
  // On a host with no network, ranks in containers may still have no other way to us.
  if (addresses.empty()) addresses.emplace_back("127.0.0.1");
  socket_.bind("tcp://*:*");
  const std::string bound = socket_.get(zmq::sockopt::last_endpoint);
  for (const std::string& address : addresses) {
    rendezvous_.add_endpoints(fmt::format("tcp://{}{}", address, bound.substr(bound.rfind(':'))));
  }
}

void Listener::wait(double deadline_s, const os::Descriptor& also) {
  std::vector inputs{transport::input_of(socket_), transport::input_of(authenticator_)};
  if (also) inputs.push_back(transport::input_of(also));
  transport::wait_for(inputs, deadline_s);
  if (inputs[1].revents != 0) authenticate();
}

// ZeroMQ's authentication protocol (RFC 27): frame 1 is the request's id, and frame 6 the client's public key.
void Listener::authenticate() {
  for (zmq::multipart_t request; request.recv(authenticator_, ZMQ_DONTWAIT);) {
    std::string key(40, '\0');
    if (request.size() == 7 && request[6].size() == 32) zmq_z85_encode(key.data(), request[6].data<std::uint8_t>(), 32);
    zmq::multipart_t reply("1.0");
    reply.addstr(request.peekstr(1));
    reply.addstr(key == rendezvous_.client_public_key() ? "200" : "400");
    for (int empty = 0; empty < 3; ++empty) reply.addstr("");
    reply.send(authenticator_);
  }
}

}  // namespace memtrace::aggregator
