// memtrace-agent: watches one rank. With --for-parent, as a preloaded runtime calls it, it first does what
// the memtrace command would have done for the calling process, and prints the rank's folder, or a
// dash if that process is no rank.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "agent/job/launch.h"
#include "agent/os/log.h"
#include "agent/probes/proc.h"
#include "agent/protocol/settings.h"
#include "agent/rank/agent.h"

namespace memtrace {
namespace {

// A task's prolog and epilog have its variables, the preload among them.
bool is_slurms_script(int pid) {
  const auto task = environment_value("SLURM_TASK_PID");
  return task && *task != std::to_string(pid) &&
         ProcessProbe(ProcessProbe(pid).status().parent).status().name.starts_with("slurmstepd");
}

int start_for_parent() {
  std::signal(SIGXFSZ, SIG_IGN);
  const int pid = getppid();
  if (is_slurms_script(pid)) return 0;
  const std::vector<std::string> command = command_of(pid);
  // The memtrace command starts an agent of its own.
  if (starts_ranks(command) || (!command.empty() && fs::path(command[0]).filename() == "memtrace")) {
    fmt::print("-");
    return 0;
  }
  const Identity identity = identify(pid);
  try {
    const wire::Launch launch = plan_launch(read_settings({}), identity, command, false);
    if (!is_chosen(launch) && identity.rank != 0) return 0;
    PreparedRank rank(launch, key_of_this_run(identity, pid));
    rank.start_helpers(pid);
    if (is_chosen(launch)) fmt::print("{}", rank.folder().string());
  } catch (const std::exception& error) {
    if (first_on_node_to_say(identity, error.what())) log_warning(explain(error) + "\n  The program runs unprofiled.");
  }
  return 0;
}

int run_agent() {
  Descriptor control(kControlDescriptor);
  wire::Launch launch = accept_launch(control);
  Agent(std::move(launch), std::move(control), Descriptor(kJobLockDescriptor), Descriptor(kRankLockDescriptor)).run();
  return 0;
}

}  // namespace
}  // namespace memtrace

int main(int argc, char** argv) {
  const bool for_parent = argc == 2 && std::string_view(argv[1]) == "--for-parent";
  return memtrace::guarded_main(for_parent ? memtrace::start_for_parent : memtrace::run_agent);
}
