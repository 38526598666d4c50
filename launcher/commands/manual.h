// The manual page and the shell's completions, both made from the definitions that parse the command line.
#pragma once

#include <string>
#include <vector>

namespace memtrace::cli {

struct CommandManual {
  struct Flag {
    std::vector<std::string> spellings;
    std::string value;  // empty for a switch
    std::string help;
    std::string variable;
  };

  std::string name;
  std::string operands;
  std::string summary;
  std::string examples;
  std::vector<Flag> flags;
};

std::string man_page(const std::vector<CommandManual>& commands);

// One line for each spelling: the flag, a tab, and its value's name.
std::string flag_lines(const CommandManual& command);

}  // namespace memtrace::cli
