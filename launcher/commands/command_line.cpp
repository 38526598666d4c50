// Chooses the command, and parses its arguments.
#include <fmt/format.h>

#include <algorithm>

#include "launcher/commands/help.h"
#include "launcher/commands/reading.h"
#include "share/lib/job/launch.h"
#include "share/lib/job/remains.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

// False if it has printed the help or the version.
bool parse_arguments(CLI::App& app, Words arguments) {
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
    return true;
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text);
    print(text.str());
    return false;
  } catch (const CLI::ParseError& error) {
    for (const std::string& word : app.remaining()) {
      if (word == "--" || (app.get_prefix_command() && !word.starts_with('-'))) break;
      if (word.starts_with('-')) throw unknown_option(app, word);
    }
    throw UserError(text::printable(error.what()), fmt::format("see `{} --help`", app.get_name()));
  }
}

}  // namespace

int dispatch(Words arguments) {
  if (arguments.size() >= 3 && arguments[0] == job::kForSummary) {
    std::error_code ignored;  // the aggregator's host may lack it
    fs::current_path(arguments[2], ignored);
    summarize(arguments[1], {arguments.begin() + 3, arguments.end()});
    return 0;
  }
  if (arguments.size() == 3 && arguments[0] == job::kForRecovery) {
    recover_folder(arguments[1], arguments[2]);
    return 0;
  }
  const Subcommand* command = arguments.empty() ? nullptr : command_named(arguments.front());
  if (command != nullptr) {
    arguments.erase(arguments.begin());
  } else if (!arguments.empty() && is_mistyped_command(arguments.front())) {
    constexpr int kExitNotFound = 127;
    complain_once(unknown_command(arguments.front()));
    return kExitNotFound;
  } else {
    command = &subcommands().front();
  }
  CLI::App app(fmt::format("{}.", command->summary), fmt::format("memtrace {}", command->name));
  app.footer(examples_of(*command));
  return command->main(app, [&] { return parse_arguments(app, arguments); });
}

}  // namespace memtrace::cli
