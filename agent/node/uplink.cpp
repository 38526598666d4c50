#include "agent/node/uplink.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

// Without an answer by then, the rendezvous is read again: it may have been a killed run's.
constexpr double kAnswerS = 1;

}  // namespace

Uplink::Uplink(zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder, std::string host)
    : context_(context), launch_(launch), folder_(folder), host_(std::move(host)) {
  if (struct stat status{}; fstat(folder.descriptor().get(), &status) == 0) seat_ = status.st_dev;
}

void Uplink::try_to_connect(double now_s) {
  // Less and less often, to spare a shared file system when no aggregator comes.
  next_try_s_ = now_s + std::clamp((now_s - launch_.started_s()) / 10, 0.005, 2.0);
  const auto rendezvous = job::find_rendezvous(launch_, !server_key_.empty());
  if (!rendezvous) return;
  next_try_s_ = std::max(next_try_s_, os::now_s() + kAnswerS);
  if (std::exchange(server_key_, rendezvous->server_public_key()) == rendezvous->server_public_key()) return;
  sockets_.clear();
  std::vector<std::string> endpoints(rendezvous->endpoints().begin(), rendezvous->endpoints().end());
  if (std::error_code ignored; fs::exists(folder_.path() / transport::kAggregatorSocket, ignored)) {
    endpoints = {transport::ipc_endpoint(folder_.descriptor(), transport::kAggregatorSocket)};
  }
  wire::FromNode hello;
  hello.set_hello(true);
  stamp(hello);
  for (const std::string& endpoint : endpoints) {
    os::log_debug("leader connects to " + endpoint);
    transport::send(sockets_.emplace_back(transport::connect_to_aggregator(context_, *rendezvous, endpoint)),
                    hello.SerializeAsString());
  }
}

std::optional<wire::ToNode> Uplink::receive(double now_s) {
  if (now_s >= next_try_s_) try_to_connect(now_s);
  for (zmq::socket_t& socket : sockets_) {
    const auto received = transport::receive(socket);
    auto message = received ? protocol::parse<wire::ToNode>(received->body.to_string_view()) : std::nullopt;
    if (!message) continue;
    next_try_s_ = INFINITY;
    if (message->turned_away()) {
      sockets_.clear();
      break;
    }
    // A message only ever arrives late, so the largest offset is the truest.
    clock_offset_s_ = std::max(clock_offset_s_.value_or(-INFINITY), message->job_time_s() - os::now_s());
    if (sockets_.size() > 1) {
      sockets_.front().swap(socket);
      sockets_.resize(1);
    }
    return message;
  }
  return std::nullopt;
}

void Uplink::send(wire::FromNode message) {
  stamp(message);
  transport::send(sockets_.front(), message.SerializeAsString());
}

void Uplink::stamp(wire::FromNode& message) const {
  static const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  message.set_protocol(protocol::kProtocolVersion);
  message.set_host(host_);
  message.set_seat(seat_);
  message.set_memory(memory);
  message.set_clock_offset_s(clock_offset_s_.value_or(0));
}

double Uplink::add_inputs(std::vector<zmq::pollitem_t>& inputs) {
  for (zmq::socket_t& socket : sockets_) inputs.push_back(transport::input_of(socket));
  return next_try_s_;
}

}  // namespace memtrace::agent
