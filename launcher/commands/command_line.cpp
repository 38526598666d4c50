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

using Arguments = Words;

constexpr const char* kRunFooter = R"(Each option also has a variable, such as MEMTRACE_OUTPUT. A flag wins over it.

Other commands, each with its own --help:
  memtrace report FILE             The whole picture, verdict first
  memtrace leaks FILE              What grows, on which ranks, and how long the job has
  memtrace peak FILE               The peak, what it was made of, and what other tools would say
  memtrace oom FILE                Why the job ran out of memory
  memtrace diff A B                Compare two runs, ranks or marks
  memtrace predict FILE...         Memory at a problem size not yet run
  memtrace attach --mpirun PID     Join a running job
  memtrace ctl ORDER FILE          Pause, resume, mark or stop a live collection, or show its stacks
  memtrace system                  Record a node, its devices or one process, with no program
  memtrace symbolize FILE          Name frames afterwards
  memtrace merge PART... -o FILE   Make or complete a job file from spools

Examples:
  mpirun -n 4 memtrace ./app in.dat
  memtrace --exact -o app.h5 ./app
  memtrace report app.h5 --json)";

// Never taken for programs, so that a script does not change its meaning when one becomes a command.
constexpr std::array kReservedWords{"top", "export", "doctor"};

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

void add_collection_options(CLI::App& app, GivenOptions& given) {
  for (const Option& option : collection_options()) {
    const std::string flags(option.flags);
    if (option.value_name.empty()) {
      const auto set = [&given, &option] { given[option.flags] = {"1"}; };
      app.add_flag_callback(flags, set, std::string(option.help));
    } else {
      add_repeatable(app, flags, given[option.flags], std::string(option.value_name), std::string(option.help));
    }
  }
}

void add_site_rules(CLI::App& app, ReadArguments& read) {
  app.add_flag("--json", read.json, "Print JSON");
  app.add_flag("--all", read.all, "Shorten no list, and show MPI's sites");
  add_repeatable(app, "--skip-frame", read.skip_frames, "PATTERN",
                 "Never take this function, file or module as a site");
  add_repeatable(app, "--user-module", read.user_modules, "NAME", "Take this library's code as your own");
}

// `most` job files, and the options for reading them.
void add_reading(CLI::App& app, ReadArguments& read, int most = 1,
                 const char* ranks_help = "Only these ranks, such as 0,4-7") {
  app.add_option("FILE", read.files, most == 1 ? "A job file, finished or not" : "Job files")
      ->required()
      ->expected(1, most)
      ->allow_extra_args(most > 1)
      ->type_name("");
  add_site_rules(app, read);
  add_repeatable(app, "--ranks", read.ranks, "LIST", ranks_help);
  app.add_option("--mem-limit", read.memory_limit, "The memory that the job may use on each node")->type_name("SIZE");
}

int run(const Arguments& arguments) {
  CLI::App app("Profiles the memory of a program, or of every rank of an MPI job, into one HDF5 file.", "memtrace");
  const auto formatter = std::make_shared<CLI::Formatter>();
  formatter->label("OPTIONS", "run] [OPTIONS] [--] PROGRAM [ARGS...");
  app.formatter(formatter)->footer(kRunFooter)->prefix_command();
  app.set_version_flag("--version", "memtrace " MEMTRACE_VERSION);
  GivenOptions given;
  add_collection_options(app, given);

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
  return run_command(program, given);
}

int report(const Arguments& arguments) {
  CLI::App app("Shows a job's verdict, nodes, ranks and largest sites.", "memtrace report");
  ReadArguments read;
  bool summary = false;
  add_reading(app, read);
  app.add_flag("--summary", summary, "Print only the summary that ended the job")->excludes("--json");
  return parse(app, arguments) ? report_command(read, summary) : 0;
}

int leaks(const Arguments& arguments) {
  CLI::App app("Shows what keeps growing, on which ranks, and when it will reach the limit.", "memtrace leaks");
  LeaksArguments leaks;
  add_reading(app, leaks);
  app.add_flag("--check", leaks.check, "End with 1 if there is a leak, and with 3 if that cannot be judged");
  app.add_option("--threshold", leaks.threshold, "The least growth on one rank that counts (default: 1M)")
      ->type_name("SIZE");
  add_repeatable(app, "--suppressions", leaks.suppressions, "FILE", "Lines of leak:PATTERN, as for LeakSanitizer");
  app.add_flag("--unfreed", leaks.unfreed, "Also list what was never freed, but did not grow");
  app.add_flag("--churn", leaks.churn, "Also list the sites with the most short-lived allocations");
  return parse(app, arguments) ? leaks_command(leaks) : 0;
}

int peak(const Arguments& arguments) {
  CLI::App app("Shows a job's peak, what it was made of, and why other tools give other numbers.", "memtrace peak");
  ReadArguments read;
  add_reading(app, read);
  return parse(app, arguments) ? peak_command(read) : 0;
}

int oom(const Arguments& arguments) {
  CLI::App app("Tells whether a job ran out of memory, under which limit, and whose memory it was.", "memtrace oom");
  ReadArguments read;
  add_reading(app, read);
  return parse(app, arguments) ? oom_command(read) : 0;
}

int diff(const Arguments& arguments) {
  CLI::App app("Compares two runs or, in one file, two ranks or two marks.", "memtrace diff");
  DiffArguments diff;
  add_reading(app, diff, 2, "Only these ranks; or A:B, to compare them");
  app.add_option("--marks", diff.marks, "Compare two marks. `start` and `end` are always there")->type_name("A:B");
  app.add_flag("--check", diff.check, "End with 1 if there is a regression");
  app.add_option("--threshold", diff.threshold, "The least rise that counts (default: 1M)")->type_name("SIZE");
  return parse(app, arguments) ? diff_command(diff) : 0;
}

int predict(const Arguments& arguments) {
  CLI::App app("Predicts the peak at a problem size, from runs at three or more others.", "memtrace predict");
  PredictArguments predict;
  add_reading(app, predict, 10'000);
  app.add_option("--param", predict.parameter, "The tag that holds each run's size, or `ranks`")
      ->required()
      ->type_name("NAME");
  app.add_option("--at", predict.at, "The size to predict (default: twice the largest)")->type_name("VALUE");
  app.add_option("--at-ranks", predict.at_ranks, "Its number of ranks (default: as in the largest run)")
      ->type_name("N");
  app.add_option("--limit", predict.limit, "The memory of a node (default: the limit in the largest run)")
      ->type_name("SIZE");
  return parse(app, arguments) ? predict_command(predict) : 0;
}

int attach(const Arguments& arguments) {
  CLI::App app("Profiles a job that is already running. Ctrl-C detaches, and the job goes on.", "memtrace attach");
  AttachArguments attach;
  app.add_option("--pid,--target-pid", attach.pids, "These processes")->type_name("PID,...");
  app.add_option("--mpirun", attach.launcher, "The ranks of this mpirun or srun, on every node")->type_name("PID");
  app.add_option("--job", attach.job, "The tasks of this Slurm job or step")->type_name("ID[.STEP]");
  app.add_option("--name", attach.name, "The job with processes of this name, here or on --nodes")->type_name("NAME");
  app.add_option("--rsh", attach.rsh, "Reach other nodes with `COMMAND HOST WORDS` (default: ssh)")
      ->type_name("COMMAND");
  CLI::Option* stacks = app.add_flag("--stacks", attach.stacks, "Only show where every thread is, for a hang");
  add_site_rules(app, attach.showing);
  app.get_option("--json")->needs(stacks);
  add_collection_options(app, attach.options);
  return parse(app, arguments) ? attach_command(attach) : 0;
}

int control(const Arguments& arguments) {
  CLI::App app("Steers a live collection.", "memtrace ctl");
  ControlArguments control;
  app.add_option("ORDER", control.verb, "pause, resume, snapshot, mark NAME, stacks, stop or status")
      ->required()
      ->type_name("");
  app.add_option("FILE", control.files, "The job file, where the collection writes it")->required()->type_name("");
  add_repeatable(app, "--ranks", control.ranks, "LIST", "Only these ranks, such as 0,4-7");
  add_repeatable(app, "--nodes", control.nodes, "LIST", "Only the ranks on these nodes");
  add_site_rules(app, control);
  return parse(app, arguments) ? control_command(control) : 0;
}

int symbolize(const Arguments& arguments) {
  CLI::App app("Names a job file's frames afterwards, in place, from unstripped or debug files.", "memtrace symbolize");
  std::string file;
  Words search_dirs;
  app.add_option("FILE", file, "A job file")->required()->type_name("");
  add_repeatable(app, "--search-dir", search_dirs, "DIR", "Look here. DEBUGINFOD_URLS is used too, if it is set");
  return parse(app, arguments) ? symbolize_command(file, search_dirs) : 0;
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

int record_system(const Arguments& arguments) {
  CLI::App app("Records a node, its devices or one process, with no program.", "memtrace system");
  GivenOptions given;
  add_collection_options(app, given);
  return parse(app, arguments) ? system_command(given) : 0;
}

struct Subcommand {
  std::string_view name;
  int (*main)(const Arguments&);
};
constexpr std::array<Subcommand, 12> kCommands{{{"run", run},
                                                {"report", report},
                                                {"leaks", leaks},
                                                {"peak", peak},
                                                {"oom", oom},
                                                {"diff", diff},
                                                {"predict", predict},
                                                {"attach", attach},
                                                {"ctl", control},
                                                {"system", record_system},
                                                {"symbolize", symbolize},
                                                {"merge", merge}}};

}  // namespace

int dispatch(Arguments arguments) {
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (std::ranges::count(kReservedWords, first) != 0) {
    throw UserError(fmt::format("`memtrace {}` is not in this release", first),
                    fmt::format("write `memtrace run {}` if you meant a program of that name", first));
  }
  const auto* command = std::ranges::find(kCommands, first, &Subcommand::name);
  if (command == kCommands.end()) return run(arguments);
  arguments.erase(arguments.begin());
  return command->main(arguments);
}

}  // namespace memtrace
