#include "launcher/commands/manual.h"

#include <fmt/format.h>

#include <set>

namespace memtrace::cli {
namespace {

constexpr const char* kManOpening = R"(.TH MEMTRACE 1 "" "memtrace )" MEMTRACE_VERSION R"("
.nh
.ad l
.SH NAME
memtrace \- a memory profiler for MPI jobs
.SH SYNOPSIS
.nf
)";

constexpr const char* kManDescription = R"(.fi
.SH DESCRIPTION
Put
.B memtrace
in front of an unmodified program, after
.B mpirun
or
.BR srun ,
and every rank's memory goes into one HDF5 file, by call stack and over time.
The other commands read that file, while the job runs or afterwards.
.PP
Sizes are written 512K, 1.5GiB or 4096; times 20ms, 90, 5m or 01:30:00; ranks 0,4\-7; and nodes as in Slurm.
.SH COMMANDS
)";

constexpr const char* kManEnding = R"(.TP
.B NO_COLOR
If it is set, no output has colour.
.SH EXIT STATUS
.B run
ends as the program did, or with 127 if that was not found and 126 if it could not be run.
The other commands end with 0 when they are done, 1 if
.B \-\-check
found something, 2 after an error, and 3 if
.B \-\-check
could not judge.
.SH SEE ALSO
.BR mpirun (1),
.BR srun (1),
and the guides in share/doc/memtrace.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char character : text) {
    switch (character) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '\'':
        escaped += "\\(aq";
        break;
      case '`':
        escaped += "\\(ga";
        break;
      case '\n':
        escaped += "\n\\&";
        break;
      default:
        escaped += character;
    }
  }
  return escaped;
}

std::string man_section(const CommandManual& command) {
  std::string text = fmt::format(".SS {}\n{}.\n", command.name, roff(command.summary));
  for (const CommandManual::Flag& flag : command.flags) {
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(fmt::format("{}", fmt::join(flag.spellings, ", "))),
                        roff(flag.value), roff(flag.help));
  }
  return text + fmt::format(".PP\nExamples:\n.RS\n.nf\n{}\n.fi\n.RE\n", roff(command.examples));
}

}  // namespace

std::string man_page(const std::vector<CommandManual>& commands) {
  std::string text = kManOpening;
  for (const CommandManual& command : commands)
    text += fmt::format("\\fBmemtrace {}\\fR [OPTIONS] {}\n", command.name, roff(command.operands));
  text += kManDescription;
  for (const CommandManual& command : commands) text += man_section(command);
  text += ".SH ENVIRONMENT\nA flag wins over its variable.\n";
  std::set<std::string_view> listed;
  for (const CommandManual& command : commands) {
    for (const CommandManual::Flag& flag : command.flags) {
      if (!flag.variable.empty() && listed.insert(flag.variable).second)
        text += fmt::format(".TP\n.B {}\nAs \\fB{}\\fR.\n", flag.variable, roff(flag.spellings.back()));
    }
  }
  return text + kManEnding;
}

std::string flag_lines(const CommandManual& command) {
  std::string text;
  for (const CommandManual::Flag& flag : command.flags) {
    for (const std::string& spelling : flag.spellings) text += fmt::format("{}\t{}\n", spelling, flag.value);
  }
  return text;
}

}  // namespace memtrace::cli
