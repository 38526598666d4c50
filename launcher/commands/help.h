// Help that is derived from the table of commands: their texts, the manual page, completions, and what a mistyped word
// meant.
#pragma once

#include "launcher/commands/subcommands.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

enum class HelpForm : std::uint8_t { text, man, words };
int help_command(const std::string& name, HelpForm form);

std::string examples_of(const Subcommand& command);

bool is_mistyped_command(const std::string& word);
UserError unknown_command(const std::string& word);
UserError unknown_option(const CLI::App& app, const std::string& word);

}  // namespace memtrace::cli
