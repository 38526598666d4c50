#include "agent/attach/attachment.h"

#include <fmt/core.h>
#include <fmt/printf.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "agent/attach/apart.h"
#include "agent/attach/targets.h"
#include "agent/inject/injection.h"
#include "agent/inject/refusal.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/os/root.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

fs::path wake_file(int pid) {
  return os::within(proc::root_of(pid),
                    fmt::sprintf(layout::kWakeFileFormat, proc::inner_uid(pid), proc::inner_pid(pid)));
}

void record_problem(wire::Target& target, const std::exception& error) {
  const auto* known = dynamic_cast<const UserError*>(&error);
  target.set_problem(error.what());
  target.set_remedy(known != nullptr ? known->remedy() : "try again");
}

wire::Launch launch_for(const wire::Target& target, wire::Launch launch) {
  launch.set_rank(target.rank());
  launch.set_started_s(os::now_s());
  return launch;
}

}  // namespace

Attachment::Attachment(const wire::ToAttacher& request) {
  ranks_.reserve(request.targets_size());
  for (const wire::Target& target : request.targets()) {
    Rank& rank = ranks_.emplace_back(Rank{target, {}, {}, {}});
    try {
      const job::PreparedRank& prepared =
          rank.prepared.emplace(launch_for(target, request.launch()), request.launch().job().key());
      const fs::path rendezvous = prepared.job_folder().path() / layout::kRendezvousFile;
      if (!fs::exists(rendezvous)) os::replace_file(rendezvous, request.rendezvous().SerializeAsString());
      rank.target.set_woken(attach_state_of(target.pid()).has_runtime);
      rank.inside.emplace(target.pid(), prepared, !rank.target.woken());
      if (!rank.target.woken()) continue;
      os::private_folder(wake_file(target.pid()).parent_path());
      prepared.job_folder().remove_with_folder(wake_file(target.pid()));
      os::replace_file(wake_file(target.pid()), rank.inside->folder().string());
    } catch (const std::exception& error) {
      record_problem(rank.target, error);
    }
  }
  enter(layout::kAttachFunction);
  for (Rank& rank : ranks_) {
    try {
      if (rank.target.problem().empty()) rank.agent = rank.prepared->start_helpers(rank.target.pid());
    } catch (const std::exception& error) {
      record_problem(rank.target, error);
    }
    if (rank.agent || !rank.prepared) continue;
    os::discard(rank.prepared->folder());
    rank.inside.reset();
    rank.prepared.reset();
  }
}

void Attachment::enter(const char* function) {
  const std::vector<std::string> results = run_apart(ranks_.size(), [&](std::size_t index) {
    const Rank& rank = ranks_[index];
    wire::Target target = rank.target;
    try {
      if (rank.prepared && target.problem().empty() && !target.woken() && !target.ended()) {
        target.set_pause_s(std::max(
            target.pause_s(), call_in_process(target.pid(), rank.inside->library(), function, rank.inside->folder())));
      }
    } catch (const std::exception& error) {
      record_problem(target, error);
    }
    return target.SerializeAsString();
  });
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    wire::Target& target = ranks_[index].target;
    if (results[index].empty()) record_problem(target, std::runtime_error("memtrace failed while it read the process"));

    if (!results[index].empty()) target.ParseFromString(results[index]);
  }
}

void Attachment::hear(Rank& rank) {
  const auto outcome = protocol::parse<wire::Outcome>(rank.agent.receive());
  if (outcome && outcome->state() == wire::Outcome::UNKNOWN) return os::log_warning(outcome->warning());
  if (outcome && outcome->state() == wire::Outcome::WAITING) return;
  if (outcome && outcome->state() == wire::Outcome::NOT_STORED) rank.target.set_warning(outcome->warning());
  rank.agent = os::Descriptor();
}

void Attachment::wait(const os::Descriptor& command) {
  while (std::ranges::any_of(ranks_, [](const Rank& rank) { return static_cast<bool>(rank.agent); })) {
    std::vector<pollfd> inputs;
    inputs.reserve(ranks_.size() + 1);
    for (const Rank& rank : ranks_) inputs.push_back({rank.agent.get(), POLLIN, 0});
    inputs.push_back({command.get(), POLLIN, 0});
    poll(inputs.data(), inputs.size(), -1);
    if (inputs.back().revents != 0) return;
    for (std::size_t index = 0; index < ranks_.size(); ++index) {
      if (inputs[index].revents != 0) hear(ranks_[index]);
    }
  }
}

void Attachment::detach() {
  wire::ProgramEnded stop;
  stop.set_wait_status(0);
  for (Rank& rank : ranks_) {
    if (rank.target.woken()) os::discard(wake_file(rank.target.pid()));
    rank.agent.send(stop.SerializeAsString());
  }
  // An agent's first word comes after its last reading.
  for (Rank& rank : ranks_) {
    if (rank.agent && rank.agent.readable_by(os::now_s() + protocol::silence_timeout_s(1))) hear(rank);
    rank.target.set_ended(has_ended(rank.target.pid(), rank.target.pid()));
  }
  enter(layout::kDetachFunction);
  for (Rank& rank : ranks_) {
    while (rank.agent && rank.agent.readable_by(os::now_s() + protocol::silence_timeout_s(1))) hear(rank);
    if (!rank.prepared || !has_ended(rank.target.pid(), rank.target.pid())) continue;
    rank.target.set_ended(true);
    rank.target.clear_problem();
  }
}

std::vector<wire::Target> Attachment::targets() const {
  std::vector<wire::Target> all;
  all.reserve(ranks_.size());
  for (const Rank& rank : ranks_) all.push_back(rank.target);
  return all;
}

}  // namespace memtrace::agent
