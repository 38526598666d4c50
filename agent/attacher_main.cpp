// memtrace-attacher: does `memtrace attach`'s work on one node, step by step as its standard input asks.
// When that input ends, as it does if the command is killed, it leaves every process as it found it.

#include <unistd.h>

#include <csignal>

#include "agent/attach/apart.h"
#include "agent/attach/attachment.h"
#include "agent/attach/claims.h"
#include "agent/attach/targets.h"
#include "agent/inject/thread_stacks.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/job/attacher_link.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"
#include "share/lib/transport/control_client.h"

namespace memtrace::agent {
namespace {

class Attacher {
 public:
  int run() {
    while (const auto request = next_request()) {
      if (request->step() == wire::ToAttacher::FIND) find(request->search());
      if (request->step() == wire::ToAttacher::CLAIM) reply(claims_.take(*request));
      if (request->step() == wire::ToAttacher::STACKS) stacks(*request);
      if (request->step() == wire::ToAttacher::RESUME) return resume(*request);
      if (request->step() == wire::ToAttacher::ATTACH) return attach(*request);
    }
    return 0;
  }

 private:
  std::optional<wire::ToAttacher> next_request() {
    std::optional<std::string> bytes;
    while (!(bytes = stream_.next()) && stream_.read_from(input_)) {
    }
    return protocol::parse<wire::ToAttacher>(bytes);
  }

  void reply(const std::vector<wire::Target>& targets, wire::FromAttacher message = {}) const {
    message.set_protocol(protocol::kProtocolVersion);
    message.set_host(os::host_name());
    for (const wire::Target& target : targets) *message.add_targets() = target;
    if (!output_.write_all(job::framed(message))) os::log_debug("the command has gone");
  }

  void find(const wire::Search& search) const {
    if (search.launcher() == 0 && search.connections().empty()) return reply(find_targets(search));
    reply({}, search_from_launcher(search));
  }

  void stacks(const wire::ToAttacher& request) const {
    const auto results = run_apart(request.targets_size(), [&](std::size_t index) {
      wire::Answer answer;
      try {
        answer = read_thread_stacks(request.targets(static_cast<int>(index)).pid(), request.launch().settings());
      } catch (const std::exception& error) {
        const auto* known = dynamic_cast<const UserError*>(&error);
        answer.set_problem(error.what() + (known != nullptr ? ": " + known->remedy() : ""));
      }
      return answer.SerializeAsString();
    });
    wire::FromAttacher message;
    for (int index = 0; index < request.targets_size(); ++index) {
      wire::Answer& answer = *message.add_stacks();
      answer.ParseFromString(results[index]);
      answer.set_rank(request.targets(index).rank());
      answer.set_host(os::host_name());
    }
    reply({}, message);
  }

  int attach(const wire::ToAttacher& request) const {
    Attachment attachment(request);
    reply(attachment.targets());
    attachment.wait(input_);
    attachment.detach();
    reply(attachment.targets());
    return 0;
  }

  // The ranks are in a paused collection, which goes on for as long as the command does.
  int resume(const wire::ToAttacher& request) const {
    std::vector<wire::Target> targets(request.targets().begin(), request.targets().end());
    std::vector<int> ranks;
    ranks.reserve(targets.size());
    for (const wire::Target& target : targets) ranks.push_back(target.rank());
    std::ranges::sort(ranks);
    const auto folder = attach_state_of(targets.at(0).pid()).job_folder;
    const auto rendezvous =
        folder ? job::read_rendezvous(*folder / layout::kRendezvousFile, folder->filename()) : std::nullopt;
    const auto give = [&](wire::ControlRequest::Verb verb) {
      wire::ControlRequest control;
      control.set_verb(verb);
      control.set_ranks(text::format_rank_list(ranks));
      const auto answers = rendezvous ? transport::send_request(*rendezvous, control) : std::nullopt;
      for (wire::Target& target : targets) target.set_collection(answers ? answers->path() : target.collection());
      return answers.has_value();
    };
    const bool resumed = give(wire::ControlRequest::RESUME);
    for (wire::Target& target : targets) {
      if (resumed) continue;
      target.set_problem("its collection does not answer");
      target.set_remedy("end that with `memtrace ctl stop`, or wait for it to end");
    }
    reply(targets);
    const auto goes_on = [](const wire::Target& target) {
      return attach_state_of(target.pid()).job_folder.has_value();
    };
    while (resumed && std::ranges::any_of(targets, goes_on) && !input_.readable_by(os::now_s() + 0.5)) {
    }
    for (wire::Target& target : targets) target.set_ended(!goes_on(target));
    if (resumed && std::ranges::any_of(targets, goes_on)) give(wire::ControlRequest::PAUSE);
    reply(targets);
    return 0;
  }

  os::Descriptor input_{STDIN_FILENO};
  os::Descriptor output_{STDOUT_FILENO};
  job::Unframer stream_;
  Claims claims_;
};

}  // namespace
}  // namespace memtrace::agent

int main() {
  // Only the end of its input ends it, so that it never leaves a process half restored.
  for (const int ignored : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) std::signal(ignored, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  unsetenv("DEBUGINFOD_URLS");
  return memtrace::os::guarded_main([] { return memtrace::agent::Attacher().run(); });
}
