#include "launcher/commands/subcommands.h"

#include <fmt/format.h>

#include <algorithm>

#include "launcher/commands/help.h"
#include "launcher/commands/reading.h"
#include "launcher/run/options.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

void add_site_rules(CLI::App& app, ReadArguments& read) {
  app.add_flag("--json", read.json, "Print JSON");
  app.add_flag("--all", read.all, "Shorten no list, and show MPI's sites");
  add_repeatable(app, "--skip-frame", read.skip_frames, "PATTERN",
                 "Never take this function, file or module as a site");
  add_repeatable(app, "--user-module", read.user_modules, "NAME", "Take this library's code as your own");
  add_repeatable(app, "--rules", read.rules_files, "FILE", "Frame rules (default: the nearest memtrace.rules)");
}

void add_output(CLI::App& app, const std::string& flag, std::optional<std::string>& name, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&name](const std::string& given) { name = given; }, help)
      ->type_name("OUT");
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

std::string run_footer() {
  std::string text =
      "Each option also has a variable, such as MEMTRACE_OUTPUT. A flag wins over it.\n\nOther commands:\n";
  for (const Subcommand& command : subcommands().subspan(1))
    text += fmt::format("  {:11}{}\n", command.name, command.summary);
  return text + "\n";
}

int run(CLI::App& app, const Parse& parse) {
  const auto formatter = std::make_shared<CLI::Formatter>();
  formatter->label("OPTIONS", "run] [OPTIONS] [--] PROGRAM [ARGS...");
  app.name("memtrace")->formatter(formatter)->footer(run_footer() + app.get_footer())->prefix_command();
  app.set_version_flag("--version", "memtrace " MEMTRACE_VERSION);
  protocol::GivenOptions given;
  add_collection_options(app, given);

  Words program;
  try {
    if (!parse()) return 0;
    program = app.remaining();
    if (!program.empty() && program.front() == "--") {
      program.erase(program.begin());
    } else if (!program.empty() && program.front().starts_with('-')) {
      throw unknown_option(app, program.front());
    }
    if (program.empty()) throw UserError("no program to run", "name one, as in `mpirun -n 4 memtrace ./app`");
  } catch (const UserError& error) {
    complain_once(error);
    return os::kExitFailure;
  }
  return run_command(program, given);
}

int report(CLI::App& app, const Parse& parse) {
  ReadArguments read;
  bool summary = false;
  add_reading(app, read);
  app.add_flag("--summary", summary, "Print only the summary that ended the job")->excludes("--json");
  std::optional<std::string> page;
  add_output(app, "--html", page, "Write one page for a browser, which works offline");
  return parse() ? report_command(read, summary, page) : 0;
}

int jobs(CLI::App& app, const Parse& parse) {
  JobsArguments given;
  app.add_option("PATH", given.files, "Job files, or folders of them")->required()->type_name("");
  add_site_rules(app, given);
  app.get_option("--all")->description("Shorten no list");
  add_output(app, "--csv", given.csv, "Write a table with one row for each file");
  add_output(app, "--html", given.html, "Write one page for a browser, which works offline");
  add_output(app, "--prometheus", given.prometheus, "Write a file for Prometheus's textfile collector");
  add_repeatable(app, "--ignore-tag", given.ignored_tags, "NAME", "Group jobs that differ only in this tag")
      ->delimiter(',');
  return parse() ? jobs_command(given) : 0;
}

int top(CLI::App& app, const Parse& parse) {
  ReadArguments read;
  add_reading(app, read);
  app.remove_option(app.get_option("--json"));
  app.get_option("--all")->description("Without a terminal, list every rank");
  return parse() ? top_command(read) : 0;
}

int export_to(CLI::App& app, const Parse& parse) {
  ExportArguments given;
  app.add_option("--format", given.format, "What to write. csv and msprof are folders")
      ->required()
      ->option_text(fmt::format("{}", fmt::join(export_format_names(), "|")));
  app.add_option("-o,--output", given.output, "The file or folder, or - for standard output")
      ->required()
      ->type_name("OUT");
  add_repeatable(app, "--kind", given.kinds, "LIST",
                 "For pprof, folded and massif: these kinds of memory, such as device,managed");
  app.add_option("--at", given.moment, "For pprof, folded and torch-snapshot: the moment (default: peak)")
      ->type_name("peak|end");
  add_reading(app, given);
  for (const char* flag : {"--json", "--all"}) app.remove_option(app.get_option(flag));
  return parse() ? export_command(given) : 0;
}

int leaks(CLI::App& app, const Parse& parse) {
  LeaksArguments leaks;
  add_reading(app, leaks);
  app.add_flag("--check", leaks.check, "End with 1 if there is a leak, and with 3 if that cannot be judged");
  app.add_option("--threshold", leaks.threshold, "The least growth on one rank that counts (default: 1M)")
      ->type_name("SIZE");
  add_repeatable(app, "--suppressions", leaks.suppressions, "FILE", "Lines of leak:PATTERN, as for LeakSanitizer");
  app.add_flag("--unfreed", leaks.unfreed, "Also list what was never freed, but did not grow");
  app.add_flag("--churn", leaks.churn, "Also list the sites with the most short-lived allocations");
  return parse() ? leaks_command(leaks) : 0;
}

int peak(CLI::App& app, const Parse& parse) {
  ReadArguments read;
  add_reading(app, read);
  bool tree = false;
  app.add_flag("--tree", tree, "Show what each routine held, with all that it called");
  return parse() ? peak_command(read, tree) : 0;
}

int oom(CLI::App& app, const Parse& parse) {
  ReadArguments read;
  add_reading(app, read);
  return parse() ? oom_command(read) : 0;
}

int diff(CLI::App& app, const Parse& parse) {
  DiffArguments diff;
  add_reading(app, diff, 2, "Only these ranks; or A:B, to compare them");
  app.add_option("--marks", diff.marks, "Compare two marks. `start` and `end` are always there")->type_name("A:B");
  app.add_flag("--check", diff.check, "End with 1 if there is a regression, and with 3 if a gap could hide one");
  app.add_option("--threshold", diff.threshold, "The least rise that counts (default: 1M)")->type_name("SIZE");
  return parse() ? diff_command(diff) : 0;
}

int predict(CLI::App& app, const Parse& parse) {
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
  return parse() ? predict_command(predict) : 0;
}

int attach(CLI::App& app, const Parse& parse) {
  AttachArguments attach;
  app.add_option("--pid,--target-pid", attach.pids, "These processes")->type_name("PID,...");
  app.add_option("--mpirun", attach.launcher, "The ranks of this mpirun or srun, on every node")->type_name("PID");
  app.add_option("--job", attach.job, "The tasks of this Slurm job or step")->type_name("ID[.STEP]");
  app.add_option("--name", attach.name, "The job with processes of this name, here or on --nodes")->type_name("NAME");
  app.add_option("--rsh", attach.rsh, "Reach other nodes with `COMMAND HOST WORDS` (default: ssh)")
      ->type_name("COMMAND");
  CLI::Option* stacks = app.add_flag("--stacks", attach.stacks, "Only show where every thread is, for a hang");
  add_site_rules(app, attach.showing);
  app.remove_option(app.get_option("--rules"));  // a collection has its own
  app.get_option("--json")->needs(stacks);
  add_collection_options(app, attach.options);
  return parse() ? attach_command(attach) : 0;
}

int control(CLI::App& app, const Parse& parse) {
  ControlArguments control;
  app.add_option("ORDER", control.verb, "pause, resume, snapshot, mark NAME, stacks, holders, stop or status")
      ->required()
      ->type_name("");
  app.add_option("FILE", control.files, "The job file, where the collection writes it")->required()->type_name("");
  add_repeatable(app, "--ranks", control.ranks, "LIST", "Only these ranks, such as 0,4-7");
  add_repeatable(app, "--nodes", control.nodes, "LIST", "Only the ranks on these nodes");
  add_site_rules(app, control);
  return parse() ? control_command(control) : 0;
}

int symbolize(CLI::App& app, const Parse& parse) {
  std::string file;
  Words search_dirs;
  app.add_option("FILE", file, "A job file")->required()->type_name("");
  add_repeatable(app, "--search-dir", search_dirs, "DIR", "Look here. DEBUGINFOD_URLS is used too, if it is set");
  return parse() ? symbolize_command(file, search_dirs) : 0;
}

int merge(CLI::App& app, const Parse& parse) {
  MergeArguments merge;
  app.add_option("PART", merge.parts, "Spool folders, their .part files, or job files")->required()->type_name("");
  app.add_option("-o,--output", merge.output, "The job file; the job's own is completed in place")
      ->required()
      ->type_name("FILE");
  add_repeatable(app, "--search-dir", merge.search_dirs, "DIR", "Look here for the program and its debug files");
  app.add_flag("--force", merge.force, "Overwrite another job's file");
  return parse() ? merge_command(merge) : 0;
}

int recover(CLI::App& app, const Parse& parse) {
  std::string file;
  app.add_option("FILE", file, "The job file, where the job wrote it")->required()->type_name("");
  return parse() ? recover_command(file) : 0;
}

int record_system(CLI::App& app, const Parse& parse) {
  protocol::GivenOptions given;
  add_collection_options(app, given);
  return parse() ? system_command(given) : 0;
}

int doctor(CLI::App& app, const Parse& parse) {
  Words programs;
  bool check = false;
  app.add_option("PROGRAM", programs,
                 "Also check these programs, libraries or container images; IMAGE:PROGRAM is one inside an image")
      ->type_name("");
  app.add_flag("--check", check, "End with 1 if there is a fault");
  if (!parse()) return 0;
  programs.insert(programs.begin(), check ? "check" : "show");
  hand_over_to("memtrace-doctor", programs);
}

int help(CLI::App& app, const Parse& parse) {
  std::string name;
  bool man = false;
  bool words = false;
  app.add_option("COMMAND", name, "One of the commands")->type_name("");
  app.add_flag("--man", man, "Print the manual page, as roff");
  app.add_flag("--words", words, "List the commands or a command's flags, for a shell's completion");
  if (!parse()) return 0;
  return help_command(name, man ? HelpForm::man : words ? HelpForm::words : HelpForm::text);
}

// A new command is one more row, and a word of kCommandNames. The help, the manual page and the completions follow.
constexpr std::array kCommands{
    Subcommand{"run", run, "[--] PROGRAM [ARGS...]",
               "Profiles the memory of a program, or of every rank of an MPI job, into one HDF5 file",
               "mpirun -n 4 memtrace ./app in.dat\n"
               "memtrace --exact -o app.h5 ./app\n"
               "memtrace report app.h5 --html app.html"},
    Subcommand{"report", report, "FILE", "Shows a job's verdict, nodes, ranks and largest sites",
               "memtrace report job.h5\n"
               "memtrace report job.h5 --html job.html\n"
               "memtrace report job.h5 --ranks 2 --json"},
    Subcommand{"leaks", leaks, "FILE", "Shows what keeps growing, on which ranks, and when it will reach the limit",
               "memtrace leaks job.h5\n"
               "memtrace leaks job.h5 --check --threshold 10M"},
    Subcommand{"peak", peak, "FILE", "Shows a job's peak, what it was made of, and why other tools give other numbers",
               "memtrace peak job.h5"},
    Subcommand{"oom", oom, "FILE", "Tells whether a job ran out of memory, under which limit, and whose memory it was",
               "memtrace oom job.h5"},
    Subcommand{"diff", diff, "FILE [FILE]", "Compares two runs or, in one file, two ranks or two marks",
               "memtrace diff before.h5 after.h5 --check\n"
               "memtrace diff job.h5 --ranks 0:2"},
    Subcommand{"predict", predict, "FILE...", "Predicts the peak at a problem size, from runs at three or more others",
               "memtrace --tag n=100 -o n100.h5 ./app 100\n"
               "memtrace predict n*.h5 --param n --at 5000"},
    Subcommand{"jobs", jobs, "PATH...",
               "Shows many jobs at once: which leaked or died, what to ask for, and what was wasted",
               "memtrace jobs runs/\n"
               "memtrace jobs runs/ --ignore-tag seed --html jobs.html\n"
               "memtrace jobs /scratch/memtrace --prometheus memtrace.prom"},
    Subcommand{"top", top, "FILE", "Watches a running job in the terminal",
               "memtrace top job.h5\n"
               "memtrace top job.h5 --ranks 0-31"},
    Subcommand{"attach", attach, "", "Profiles a job that is already running. Ctrl-C detaches, and the job goes on",
               "memtrace attach --mpirun 4711 --duration 5m\n"
               "memtrace attach --name app --stacks"},
    Subcommand{"ctl", control, "ORDER FILE",
               "Steers a live collection: pause, resume, snapshot, mark, stacks, holders, stop or status",
               "memtrace ctl mark solved job.h5\n"
               "memtrace ctl pause job.h5 --ranks 4-7"},
    Subcommand{"system", record_system, "", "Records a node, its devices or one process, with no program",
               "memtrace system --duration 5m -o node.h5"},
    Subcommand{"export", export_to, "FILE", "Hands a job over to a spreadsheet, Perfetto, pprof and other tools",
               "memtrace export job.h5 --format csv -o tables\n"
               "memtrace export job.h5 --format pprof --ranks 2 -o rank2.pb.gz\n"
               "memtrace export job.h5 --format folded --at end -o - | flamegraph.pl > end.svg"},
    Subcommand{"symbolize", symbolize, "FILE",
               "Names a job file's frames afterwards, in place, from unstripped or debug files",
               "memtrace symbolize job.h5 --search-dir build"},
    Subcommand{"merge", merge, "PART...", "Makes or completes a job file from the spools that a job left",
               "memtrace merge spools/* -o job.h5"},
    Subcommand{"recover", recover, "FILE",
               "Completes a job file from what a kill of the job and memtrace left on this node",
               "memtrace recover job.h5\n"
               "srun -w cn45 memtrace recover job.h5"},
    Subcommand{"doctor", doctor, "[PROGRAM...]",
               "Checks what works on this machine, and says how to mend what does not",
               "memtrace doctor ./app\n"
               "memtrace doctor app.sif app.sif:/opt/app\n"
               "srun -n 1 memtrace doctor --check"},
    Subcommand{"help", help, "[COMMAND]", "Shows a command's options, with examples", "memtrace help export"},
};
static_assert(std::ranges::all_of(kCommands, [](const Subcommand& row) { return kCommandNames.contains(row.name); }),
              "add the command to kCommandNames, or it would be taken for a program");

}  // namespace

std::span<const Subcommand> subcommands() { return kCommands; }

const Subcommand* command_named(std::string_view name) {
  const auto found = std::ranges::find(subcommands(), name, &Subcommand::name);
  return found == subcommands().end() ? nullptr : &*found;
}

}  // namespace memtrace::cli
