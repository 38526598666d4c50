#include "launcher/supervise/in_container.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "runtime/layout/engines.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/os/log.h"
#include "share/lib/proc/proc.h"

namespace memtrace::cli {
namespace {

bool is_in_container() {
  return layout::kImageVariables.any(
      [](std::string_view name) { return os::environment_value(std::string(name).c_str()).has_value(); });
}

}  // namespace

void warn_of_hidden_launcher(const job::Identity& identity) {
  if (identity.launched || !is_in_container()) return;
  for (std::int64_t pid = getppid(); pid > 1; pid = proc::ProcessProbe(pid).status().parent) {
    const layout::Launcher* launcher = job::launcher_in(os::command_of(static_cast<int>(pid)));
    if (launcher == nullptr) continue;
    const std::string warning = fmt::format(
        "the container hides {}'s variables, as --cleanenv does, so each rank is a job with a file of its own.\n"
        "  To mend it: put memtrace before the container's command, as in `mpirun memtrace apptainer exec ...`",
        launcher->name);
    job::Identity siblings;
    siblings.size = 2;
    siblings.key = std::to_string(pid);
    if (job::first_on_node_to_say(siblings, warning)) os::log_warning(warning);
    return;
  }
}

void keep_container_for(const os::Descriptor& helper) {
  if (!helper || !is_in_container()) return;
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&endings, signal);
  const os::Descriptor signals(signalfd(-1, &endings, SFD_CLOEXEC));
  std::array<pollfd, 2> inputs{{{helper.get(), POLLRDHUP, 0}, {signals.get(), POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(inputs.data(), inputs.size(), -1));
}

}  // namespace memtrace::cli
