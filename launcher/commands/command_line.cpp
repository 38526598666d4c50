// Flags and help texts. The only file that includes CLI11, which is slow to compile.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "agent/os/log.h"
#include "agent/text/printable.h"
#include "agent/text/user_error.h"
#include "launcher/commands/commands.h"

namespace memtrace {
namespace {

using Arguments = std::vector<std::string>;

constexpr const char* kRunFooter = R"(Each option also has a variable, such as MEMTRACE_OUTPUT. A flag wins over it.

Other commands, each with its own --help:
  memtrace report FILE             Nodes, ranks and the largest sites
  memtrace merge PART... -o FILE   Make or complete a job file from spools

Examples:
  mpirun -n 4 memtrace ./app in.dat
  memtrace --exact -o app.h5 ./app
  memtrace report app.h5 --json)";

// Never taken for programs, so that a script does not change its meaning when one becomes a command.
constexpr std::array kReservedWords{"attach", "ctl",     "top",    "leaks",     "peak",   "oom",
                                    "diff",   "predict", "export", "symbolize", "system", "doctor"};

// False if it has printed the help or the version.
bool parse(CLI::App& app, Arguments arguments) {
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
    return true;
  } catch (const CLI::Success& done) {
    app.exit(done);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UserError(printable(error.what()), fmt::format("see `{} --help`", app.get_name()));
  }
}

CLI::Option* add_repeatable(CLI::App& app, const std::string& flags, Arguments& values, const std::string& value_name,
                            const std::string& help) {
  return app.add_option(flags, values, help)->option_text(value_name)->allow_extra_args(false);
}

int run(const Arguments& arguments) {
  CLI::App app("Profiles the memory of a program, or of every rank of an MPI job, into one HDF5 file.", "memtrace");
  const auto formatter = std::make_shared<CLI::Formatter>();
  formatter->label("OPTIONS", "run] [OPTIONS] [--] PROGRAM [ARGS...");
  app.formatter(formatter)->footer(kRunFooter)->prefix_command();
  app.set_version_flag("--version", "memtrace " MEMTRACE_VERSION);
  GivenOptions given;
  for (const Option& option : collection_options()) {
    const std::string flags(option.flags);
    if (option.value_name.empty()) {
      const auto set = [&] { given[option.flags] = {"1"}; };
      app.add_flag_callback(flags, set, std::string(option.help));
    } else {
      add_repeatable(app, flags, given[option.flags], std::string(option.value_name), std::string(option.help));
    }
  }

  Arguments program;
  try {
    if (!parse(app, arguments)) return 0;
    program = app.remaining();
    if (!program.empty() && program.front() == "--") {
      program.erase(program.begin());
    } else if (!program.empty() && program.front().starts_with('-')) {
      throw UserError(fmt::format("unknown option {}", printable(program.front())), "see `memtrace --help`");
    }
    if (program.empty()) throw UserError("no program to run", "name one, as in `mpirun -n 4 memtrace ./app`");
  } catch (const UserError& error) {
    complain_once(error);
    return kExitFailure;
  }
  std::erase_if(given, [](const auto& option) { return option.second.empty(); });
  return run_command(program, given);
}

int report(const Arguments& arguments) {
  CLI::App app("Shows a job's nodes, ranks and largest sites.", "memtrace report");
  ReportArguments report;
  app.add_option("FILE", report.file, "A job file, finished or not")->required()->type_name("");
  CLI::Option* json = app.add_flag("--json", report.json, "Print JSON");
  app.add_flag("--summary", report.summary, "Print only the summary that ended the job")->excludes(json);
  app.add_flag("--all", report.all, "Shorten no list, and show MPI's sites");
  add_repeatable(app, "--ranks", report.ranks, "LIST", "Only these ranks, such as 0,4-7");
  add_repeatable(app, "--skip-frame", report.skip_frames, "PATTERN",
                 "Never take this function, file or module as a site");
  add_repeatable(app, "--user-module", report.user_modules, "NAME", "Take this library's code as your own");
  return parse(app, arguments) ? report_command(report) : 0;
}

int merge(const Arguments& arguments) {
  CLI::App app("Makes or completes a job file from the spools that a job left.", "memtrace merge");
  MergeArguments merge;
  app.add_option("PART", merge.parts, "Spool folders, their .part files, or job files")->required()->type_name("");
  app.add_option("-o,--output", merge.output, "The job file; the job's own is completed in place")
      ->required()
      ->type_name("FILE");
  add_repeatable(app, "--search-dir", merge.search_dirs, "DIR", "Look here for the program and its debug files");
  app.add_flag("--force", merge.force, "Overwrite another job's file");
  return parse(app, arguments) ? merge_command(merge) : 0;
}

struct Command {
  std::string_view name;
  int (*main)(const Arguments&);
};
constexpr std::array<Command, 3> kCommands{{{"run", run}, {"report", report}, {"merge", merge}}};

}  // namespace

int dispatch(Arguments arguments) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (std::ranges::count(kReservedWords, first) != 0) {
    throw UserError(fmt::format("`memtrace {}` is not in this release", first),
                    fmt::format("write `memtrace run {}` if you meant a program of that name", first));
  }
  const auto* command = std::ranges::find(kCommands, first, &Command::name);
  if (command == kCommands.end()) return run(arguments);
  arguments.erase(arguments.begin());
  return command->main(arguments);
}

}  // namespace memtrace
