#include "launcher/commands/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "launcher/commands/manual.h"
#include "launcher/commands/reading.h"
#include "launcher/commands/suggest.h"
#include "share/lib/os/search_path.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

Words command_names() {
  Words names;
  for (const Subcommand& command : subcommands()) names.emplace_back(command.name);
  return names;
}

Words spellings_of(const CLI::Option& option) {
  Words spellings;
  for (const std::string& name : option.get_snames()) spellings.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) spellings.push_back("--" + name);
  return spellings;
}

CommandManual manual_of(const Subcommand& command) {
  CommandManual manual{command.name, command.operands, command.summary, command.examples, {}};
  CLI::App app;
  command.main(app, [&] {
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_positional()) continue;
      CommandManual::Flag flag{spellings_of(*option), option->get_option_text(), option->get_description(), ""};
      if (flag.value.empty() && option->get_items_expected_max() > 0) flag.value = option->get_type_name();
      for (const protocol::Option& known : protocol::collection_options()) {
        if (known.flags == fmt::format("{}", fmt::join(flag.spellings, ",")) && known.help == flag.help)
          flag.variable = known.variable;
      }
      manual.flags.push_back(std::move(flag));
    }
    return false;
  });
  return manual;
}

}  // namespace

int help_command(const std::string& name, HelpForm form) {
  const Subcommand* command = command_named(name.empty() ? "run" : name);
  if (command == nullptr) throw unknown_command(name);
  if (form == HelpForm::text) return dispatch({command->name, "--help"});
  if (form == HelpForm::man) {
    std::vector<CommandManual> manuals;
    std::ranges::transform(subcommands(), std::back_inserter(manuals), manual_of);
    print(man_page(manuals));
  } else {
    print(name.empty() ? fmt::format("{}\n", fmt::join(command_names(), "\n")) : flag_lines(manual_of(*command)));
  }
  return 0;
}

std::string examples_of(const Subcommand& command) {
  std::string text = "Examples:";
  std::istringstream lines(command.examples);
  for (std::string line; std::getline(lines, line);) text += "\n  " + line;
  return text;
}

bool is_mistyped_command(const std::string& word) {
  std::error_code ignored;
  return !word.starts_with('-') && word.find('/') == std::string::npos && nearest_word(word, command_names()) &&
         !fs::is_regular_file(word, ignored) && !os::find_program(word);
}

UserError unknown_command(const std::string& word) {
  const auto nearest = nearest_word(word, command_names());
  return {fmt::format("'{}' is neither a command nor a program in PATH", text::printable(word)),
          fmt::format("{}see `memtrace --help`",
                      nearest ? fmt::format("write `memtrace {}` if you meant that, or ", *nearest) : "")};
}

UserError unknown_option(const CLI::App& app, const std::string& word) {
  Words known;
  for (const CLI::Option* option : app.get_options())
    std::ranges::copy(spellings_of(*option), std::back_inserter(known));
  const auto nearest = nearest_word(word.substr(0, word.find('=')), known);
  return {fmt::format("unknown option {}", text::printable(word)),
          fmt::format("{}see `{} --help`", nearest ? fmt::format("write {} if you meant that, or ", *nearest) : "",
                      app.get_name())};
}

}  // namespace memtrace::cli
