#include "launcher/live/top.h"

#include <unistd.h>

#include "launcher/commands/reading.h"
#include "share/lib/os/log.h"

namespace memtrace::cli {

int top_command(const ReadArguments& arguments) {
  const ReportOptions options = options_from(arguments);
  const std::string& file = arguments.files.at(0);
  if (os::is_terminal(STDIN_FILENO) && os::is_terminal(STDOUT_FILENO)) {
    watch_in_terminal(file, [&] { return read_report(file, options, aggregator::Care::glance); });
  } else {
    print(top_snapshot(*load_report(file, options)));
  }
  return 0;
}

}  // namespace memtrace::cli
