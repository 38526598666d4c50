#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "launcher/commands/reading.h"
#include "launcher/commands/typed_files.h"
#include "launcher/remote/session.h"
#include "share/lib/os/files.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

// As `pgrep` and `pidof` print them, too.
std::vector<int> pids_in(const char* flag, const Words& lists) {
  std::vector<int> pids;
  for (std::string list : lists) {
    std::ranges::replace(list, ',', ' ');
    std::istringstream words(list);
    for (std::string word; words >> word;) {
      const auto pid = text::to_integer(word);
      if (!(pid > 0 && pid <= INT32_MAX))
        throw UserError(fmt::format("{}: '{}' is not a pid", flag, text::printable(word)), "write it like 81076");
      pids.push_back(static_cast<int>(*pid));
    }
  }
  return pids;
}

Wanted wanted_by(const AttachArguments& arguments, const wire::Settings& settings) {
  const std::vector<int> launchers = pids_in("--mpirun", {arguments.launcher});
  Wanted wanted{pids_in("--pid", arguments.pids),
                launchers.empty() ? 0 : launchers[0],
                std::string(text::trimmed(arguments.name)),
                settings.ranks().empty() ? std::vector<int>() : text::parse_rank_list(settings.ranks()),
                {settings.nodes().begin(), settings.nodes().end()},
                std::nullopt};
  const std::string_view job = text::trimmed(arguments.job);
  if ((wanted.pids.empty() ? 0 : 1) + launchers.size() + (wanted.name.empty() ? 0 : 1) + (job.empty() ? 0 : 1) != 1) {
    throw UserError("say which one job to attach to", "give one of --pid PID, --mpirun PID, --job ID and --name NAME");
  }
  if (!job.empty()) wanted.slurm = look_up_job(job);
  return wanted;
}

int show_stacks(Nodes& nodes, const FoundJob& job, const wire::Settings& settings, const ReadArguments& showing) {
  wire::ToAttacher request;
  request.set_step(wire::ToAttacher::STACKS);
  *request.mutable_launch()->mutable_settings() = settings;
  std::vector<wire::Answer> answers;
  for (const auto& [host, answer] : nodes.ask(requests_for(job.targets, request)))
    answers.insert(answers.end(), answer.stacks().begin(), answer.stacks().end());
  for (const std::string& problem : nodes.problems) os::log_warning(problem);
  return print_stacks(answers, showing) ? 0 : os::kExitFailure;
}

// A process is in one collection at a time. Returns whether there is a paused one to resume.
bool refuse_those_in_use(FoundJob& job) {
  const bool resumes = std::ranges::any_of(job.targets, &wire::Target::paused);
  if (resumes) std::erase_if(job.targets, [](const wire::Target& target) { return !target.paused(); });
  for (wire::Target& target : job.targets) {
    if (resumes || target.collection().empty()) continue;
    target.set_problem("it is already being profiled, into " + target.collection());
    target.set_remedy("read that file as it is, or end its collection with `memtrace ctl stop`");
  }
  return resumes;
}

}  // namespace

int attach_command(const AttachArguments& arguments) {
  const wire::Settings settings = protocol::read_settings(arguments.options);
  if (settings.verbose()) os::enable_debug_log();
  if (!settings.aggregator_host().empty() && !job::is_here(settings.aggregator_host())) {
    throw UserError("an attach has its aggregator where it is typed",
                    fmt::format("leave out --aggregator-host, or type this on {}", settings.aggregator_host()));
  }
  check_rules(settings);
  ReadArguments showing = arguments.showing;
  showing.rules_files.assign(settings.rules().begin(), settings.rules().end());
  const Wanted wanted = wanted_by(arguments, settings);
  Nodes nodes(arguments.rsh.empty() ? os::environment_value("MEMTRACE_RSH").value_or("") : arguments.rsh,
              wanted.slurm ? wanted.slurm->id.job : "");
  FoundJob job = find_job(nodes, wanted);
  const bool resumes = !arguments.stacks && refuse_those_in_use(job);
  report_problems(job.targets, "attach to");
  if (arguments.stacks) return show_stacks(nodes, job, settings, showing);

  const std::string file = resumes ? resume_attached(nodes, job, settings) : record_attached(nodes, job, settings);
  // This node may see debug files and servers that the job's nodes do not.
  if (!resumes && (!settings.search_dirs().empty() || os::environment_value("DEBUGINFOD_URLS"))) {
    mend_names(file, {settings.search_dirs().begin(), settings.search_dirs().end()});
  }
  if (std::error_code ignored; !settings.quiet() && fs::exists(file, ignored)) summarize(file, showing.rules_files);
  return 0;
}

}  // namespace memtrace::cli
