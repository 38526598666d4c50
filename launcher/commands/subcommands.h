// The table of commands, each with its flags and help texts.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <span>

#include "launcher/commands/commands.h"

namespace memtrace::cli {

// A command declares its options, then calls this, and goes on only if it returns true.
// So the manual can learn the options without running the command.
using Parse = std::function<bool()>;

struct Subcommand {
  const char* name;
  int (*main)(CLI::App&, const Parse&);
  const char* operands;
  const char* summary;
  const char* examples;
};
std::span<const Subcommand> subcommands();

// Null if there is no such command.
const Subcommand* command_named(std::string_view name);

}  // namespace memtrace::cli
