// memtrace-agent: watches one rank. With --for-parent, as a preloaded runtime calls it, it first does what
// the memtrace command would have done for the calling process, and prints the rank's folder, or a
// dash if that process is no rank.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "agent/rank/agent.h"
#include "share/lib/job/launch.h"
#include "share/lib/os/log.h"
#include "share/lib/proc/proc.h"
#include "share/lib/protocol/settings.h"

namespace memtrace::agent {
namespace {

// A task's prolog and epilog have its variables, the preload among them.
bool is_slurms_script(int pid) {
  const auto task = os::environment_value("SLURM_TASK_PID");
  return task && *task != std::to_string(pid) &&
         proc::ProcessProbe(proc::ProcessProbe(pid).status().parent).status().name.starts_with("slurmstepd");
}

int start_for_parent() {
  std::signal(SIGXFSZ, SIG_IGN);
  const int pid = getppid();
  if (is_slurms_script(pid)) return 0;
  const std::vector<std::string> command = os::command_of(pid);
  // The memtrace command starts an agent of its own.
  if (job::starts_ranks(command) || (!command.empty() && fs::path(command[0]).filename() == "memtrace")) {
    fmt::print("-");
    return 0;
  }
  const job::Identity identity = job::identify(pid);
  // A launcher that the user has described has that description too.
  if (!identity.launched && os::environment_value(layout::kJobRankVariable)) {
    fmt::print("-");
    return 0;
  }
  try {
    const wire::Launch launch = job::plan_launch(protocol::read_settings({}), identity, command, false);
    if (!job::is_chosen(launch) && identity.rank != 0) return 0;
    job::PreparedRank rank(launch, job::key_of_this_run(identity, pid));
    rank.start_helpers(pid);
    if (job::is_chosen(launch)) fmt::print("{}", rank.folder().string());
  } catch (const std::exception& error) {
    const char* where = identity.spans_nodes ? " on this rank, and on any other that meets the same" : "";
    if (job::first_on_node_to_say(identity, error.what()))
      os::log_warning(fmt::format("{}\n  The program runs unprofiled{}.", os::explain(error), where));
  }
  return 0;
}

int run_agent() {
  os::Descriptor control(job::kControlDescriptor);
  wire::Launch launch = job::accept_launch(control);
  Agent(std::move(launch), std::move(control), os::Descriptor(job::kJobLockDescriptor),
        os::Descriptor(job::kRankLockDescriptor))
      .run();
  return 0;
}

}  // namespace
}  // namespace memtrace::agent

int main(int argc, char** argv) {
  const bool for_parent = argc == 2 && std::string_view(argv[1]) == "--for-parent";
  return memtrace::os::guarded_main(for_parent ? memtrace::agent::start_for_parent : memtrace::agent::run_agent);
}
