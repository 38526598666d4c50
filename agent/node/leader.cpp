#include "agent/node/leader.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "share/lib/os/log.h"
#include "share/lib/os/process.h"

namespace memtrace::agent {
namespace {

constexpr double kRollCallS = 1;
constexpr double kNamingPollS = 0.005;
// Each run of the symbolizer reads the debug information anew. After a starting credit, runs are spaced by their cost.
constexpr double kNamingCreditS = 0.5;
constexpr double kNamingPacing = 200;
constexpr double kLongestNamingWaitS = 60;
// New stacks come in bursts, from one rank after another, and starting the symbolizer is most of a run's cost.
constexpr double kGatheringByAge = 2;
constexpr double kLongestGatheringS = 5;

}  // namespace

std::unique_ptr<Leader> Leader::try_to_lead(zmq::context_t& context, const wire::Launch& launch,
                                            const job::JobFolder& folder, NodeSharedState& shared_state) {
  auto lock = os::Descriptor::open(folder.path() / "leader.lock", O_RDWR | O_CREAT);
  if (!lock.try_lock(LOCK_EX)) return nullptr;
  os::log_debug("rank " + std::to_string(launch.rank()) + "'s agent leads its node");
  return std::make_unique<Leader>(std::move(lock), context, launch, folder, shared_state, os::host_name());
}

Leader::Leader(os::Descriptor lock, zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder,
               NodeSharedState& shared_state, std::string host)
    : lock_(std::move(lock)),
      folder_(folder),
      shared_state_(shared_state),
      agents_(transport::make_socket(context, zmq::socket_type::router, 16)),
      uplink_(context, launch, folder, std::move(host)) {
  agents_.bind(transport::ipc_endpoint(folder.descriptor(), transport::kLeaderSocket));
}

void Leader::work(double now_s, bool is_tight) {
  while (const auto message = uplink_.receive(now_s)) take(*message, now_s);
  if (!uplink_.is_up()) return;  // updates wait in their queues
  while (const auto received = transport::receive(agents_)) {
    wire::FromNode message;
    message.set_update(received->body.to_string());
    uplink_.send(std::move(message));
  }
  name_addresses(now_s, is_tight);
  if (now_s >= next_roll_call_s_) {
    next_roll_call_s_ = now_s + kRollCallS;
    call_roll();
  }
}

void Leader::take(const wire::ToNode& message, double now_s) {
  if (message.storing()) shared_state_.record_storing(now_s);
  for (const wire::ToRank& to_rank : message.ranks()) {
    transport::send_to(agents_, std::to_string(to_rank.rank()), to_rank.SerializeAsString());
  }
  if (!message.has_name_request()) return;
  // A request covers all that is still unnamed, so a later one replaces it.
  name_request_ = message.name_request();
}

void Leader::name_addresses(double now_s, bool is_tight) {
  if (naming_ && naming_->is_done()) {
    wire::FromNode message;
    *message.mutable_names() = naming_->result();
    message.set_names_for(naming_request_);
    uplink_.send(std::move(message));
    naming_.reset();
    next_naming_s_ = std::clamp(began_s_ + kNamingPacing * (os::children_cpu_s() - kNamingCreditS),
                                now_s + std::min((now_s - began_s_) * kGatheringByAge, kLongestGatheringS),
                                now_s + kLongestNamingWaitS);
    if (name_request_ && name_request_->covers() <= naming_request_) name_request_.reset();
  }
  if (naming_ || !name_request_ || ((now_s < next_naming_s_ || is_tight) && !name_request_->urgent())) return;
  naming_.emplace(*name_request_, folder_.path());
  naming_request_ = name_request_->covers();
  naming_began_s_ = now_s;
  name_request_.reset();
}

double Leader::add_inputs(std::vector<zmq::pollitem_t>& inputs) {
  const double next_s = uplink_.add_inputs(inputs);
  if (!uplink_.is_up()) return next_s;
  inputs.push_back(transport::input_of(agents_));
  if (!naming_) return next_roll_call_s_;
  return os::now_s() + std::max(kNamingPollS, (os::now_s() - naming_began_s_) / 10);
}

bool Leader::call_roll() {
  const job::JobFolder::Ranks ranks = folder_.ranks();
  if (uplink_.is_up() && !ranks.without_agent.empty()) {
    wire::FromNode message;
    message.mutable_ranks_without_agent()->Add(ranks.without_agent.begin(), ranks.without_agent.end());
    uplink_.send(std::move(message));
  }
  return !ranks.with_agent.empty();
}

}  // namespace memtrace::agent
