#include "launcher/run/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "share/lib/os/search_path.h"

namespace memtrace::cli {

CLI::Option* add_repeatable(CLI::App& app, const std::string& flags, Words& values, const std::string& value_name,
                            const std::string& help) {
  return app.add_option(flags, values, help)->option_text(value_name)->allow_extra_args(false);
}

void add_collection_options(CLI::App& app, protocol::GivenOptions& given) {
  for (const protocol::Option& option : protocol::collection_options()) {
    const std::string flags(option.flags);
    if (option.value_name.empty()) {
      const auto set = [&given, &option] { given[option.flags] = {"1"}; };
      app.add_flag_callback(flags, set, std::string(option.help));
    } else {
      add_repeatable(app, flags, given[option.flags], std::string(option.value_name), std::string(option.help));
    }
  }
}

std::optional<Words> parse_plain_run(Words arguments, protocol::GivenOptions& given) try {
  if (arguments.empty() || (arguments[0] != "run" && kCommandNames.contains(arguments[0]))) return std::nullopt;
  if (arguments[0] == "run") arguments.erase(arguments.begin());
  CLI::App app;
  add_collection_options(*app.prefix_command(), given);
  std::ranges::reverse(arguments);
  app.parse(arguments);
  Words program = app.remaining();
  if (!program.empty() && program[0] == "--") program.erase(program.begin());
  if (program.empty() || program[0].starts_with('-') || !os::find_program(program[0])) return std::nullopt;
  return program;
} catch (const CLI::ParseError&) {
  return std::nullopt;
}

}  // namespace memtrace::cli
