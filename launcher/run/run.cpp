#include "launcher/run/run.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "aggregator/analysis/sites/frame_rules.h"
#include "launcher/output/terminal.h"
#include "launcher/run/typed_file.h"
#include "launcher/supervise/before_launcher.h"
#include "launcher/supervise/supervisor.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/os/log.h"

namespace memtrace::cli {

void check_rules(const wire::Settings& settings) {
  for (const std::string& file : settings.rules()) analysis::parse_frame_rules(file, read_typed_file(file));
}

void complain_once(const std::exception& error) {
  if (job::first_on_node_to_say(job::identify(getpid()), error.what())) os::log_error(error);
}

void print_summary(const std::string& summary) {
  const std::string shown = os::wants_colour(STDERR_FILENO) ? with_colour(summary) : summary;
  std::fputs(shown.c_str(), stderr);
}

void hand_over_to(const std::string& helper, const Words& arguments) {
  const std::string program = os::installed("libexec/memtrace") / helper;
  std::vector<const char*> words{program.c_str()};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  execv(program.c_str(), const_cast<char* const*>(words.data()));
  throw UserError(fmt::format("cannot run {}: {}", program, std::strerror(errno)), "install memtrace again");
}

int run_command(const Words& program, const protocol::GivenOptions& options) {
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
