// Records a node with no program. The command stands in for a rank, so that a launcher joins many nodes in one file.
#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "launcher/commands/commands.h"
#include "share/lib/job/launch.h"
#include "share/lib/os/log.h"
#include "share/lib/os/process.h"
#include "share/lib/profile/facts.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/probe_settings.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

// With nothing named, all that can be had.
void complete(wire::Settings& settings) {
  const bool has_process = settings.probed_pid() != 0;
  if (has_process && kill(settings.probed_pid(), 0) != 0 && errno == ESRCH)
    throw UserError(
        fmt::format("there is no process {} on {}", settings.probed_pid(), text::printable(os::host_name())),
        "check the pid with ps, on the node where it runs");
  if (!has_process && std::ranges::any_of(std::array{protocol::Probe::cpu, protocol::Probe::mem, protocol::Probe::disk,
                                                     protocol::Probe::osrt},
                                          [&](protocol::Probe probe) { return protocol::asks_for(settings, probe); }))
    throw UserError("--host-sys needs a process, for all but network",
                    "name one with --host-sys-pid, or ask for the node's figures with --host-sys-usage");
  if (settings.probes() != 0) return;
  protocol::apply_host_probes(settings, has_process ? "cpu,mem,disk,network" : "network");
  protocol::apply_node_probes(settings, "cpu,mem");
}

os::Descriptor catch_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return os::Descriptor(os::checked(signalfd(-1, &signals, SFD_CLOEXEC), "cannot wait for signals"));
}

wire::Outcome wait_for_outcome(const os::Descriptor& agent, const os::Descriptor& interrupts) {
  for (std::array<pollfd, 2> inputs{{{agent.get(), POLLIN, 0}, {interrupts.get(), POLLIN, 0}}};;) {
    poll(inputs.data(), inputs.size(), -1);
    if (inputs[1].revents != 0) {
      inputs[1].fd = -1;
      wire::ProgramEnded stop;
      stop.set_wait_status(0);
      agent.send(stop.SerializeAsString());
    }
    if (inputs[0].revents == 0) continue;
    const auto outcome = protocol::parse<wire::Outcome>(agent.receive());
    if (!outcome)
      throw UserError("the agent was killed, so the data stops early", "read the file for what was stored until then");
    if (!outcome->warning().empty()) os::log_warning(outcome->warning());
    if (outcome->state() == wire::Outcome::STORED || outcome->state() == wire::Outcome::NOT_STORED) return *outcome;
  }
}

int record_node(const protocol::GivenOptions& options) {
  wire::Settings settings = protocol::read_settings(options);
  complete(settings);
  if (protocol::asks_for(settings, protocol::Probe::osrt)) {  // those are timed inside the process
    AttachArguments attach;
    attach.pids = {std::to_string(settings.probed_pid())};
    attach.options = options;
    return attach_command(attach);
  }
  const job::Identity identity = job::identify(getpid());
  wire::Launch launch = job::plan_launch(settings, identity, {"system"}, true);
  launch.mutable_job()->set_mode(name_of(Mode::system));
  job::PreparedRank rank(launch, job::key_of_this_run(identity, getpid()));
  const os::Descriptor agent = rank.start_helpers(settings.probed_pid() != 0 ? settings.probed_pid() : getpid());
  if (!agent) return 0;  // not one of the chosen nodes
  const os::Descriptor interrupts = catch_interrupts();
  if (identity.rank == 0 && settings.duration_s() == 0 && !settings.quiet())
    fmt::print(stderr, "memtrace: recording until Ctrl-C\n");
  const wire::Outcome outcome = wait_for_outcome(agent, interrupts);
  print_summary(outcome.summary());
  return outcome.state() == wire::Outcome::STORED ? 0 : os::kExitFailure;
}

}  // namespace

int system_command(const protocol::GivenOptions& options) try {
  return record_node(options);
} catch (const UserError& error) {
  complain_once(error);
  return os::kExitFailure;
}

}  // namespace memtrace::cli
