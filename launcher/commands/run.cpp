#include <unistd.h>

#include "launcher/commands/commands.h"
#include "launcher/commands/typed_files.h"
#include "launcher/supervise/before_launcher.h"
#include "launcher/supervise/supervisor.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/os/log.h"

namespace memtrace::cli {

void complain_once(const std::exception& error) {
  if (job::first_on_node_to_say(job::identify(getpid()), error.what())) os::log_error(error);
}

int run_command(const std::vector<std::string>& program, const protocol::GivenOptions& options) {
  try {
    const wire::Settings settings = protocol::read_settings(options);
    if (settings.verbose()) os::enable_debug_log();
    const job::Identity identity = job::identify(getpid());
    if (identity.rank == 0) check_rules(settings);
    pass_on_to_launcher(program, options);
    const Supervised result = supervise(program, settings, identity);
    print_summary(result.summary);
    return end_like(result.ending);
  } catch (const StartError& error) {
    complain_once(error);
    return error.exit_code();
  } catch (const UserError& error) {
    complain_once(error);
    return os::kExitFailure;
  }
}

}  // namespace memtrace::cli
