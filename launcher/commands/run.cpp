#include <unistd.h>

#include "agent/job/job_folder.h"
#include "agent/os/log.h"
#include "launcher/commands/commands.h"
#include "launcher/supervise/supervisor.h"

namespace memtrace {

void complain_once(const std::exception& error) {
  if (first_on_node_to_say(identify(getpid()), error.what())) log_error(error);
}

int run_command(const std::vector<std::string>& program, const GivenOptions& options) {
  try {
    const wire::Settings settings = read_settings(options);
    if (settings.verbose()) enable_debug_log();
    const Supervised result = supervise(program, settings, identify(getpid()));
    if (!result.file_to_summarize.empty() && !settings.quiet()) print_summary(result.file_to_summarize);
    return end_like(result.ending);
  } catch (const StartError& error) {
    complain_once(error);
    return error.exit_code();
  } catch (const UserError& error) {
    complain_once(error);
    return kExitFailure;
  }
}

}  // namespace memtrace
