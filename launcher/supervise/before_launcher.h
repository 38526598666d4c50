// What `memtrace LAUNCHER ...` does, since memtrace belongs between a launcher and its program.
#pragma once

#include <optional>

#include "share/lib/protocol/settings.h"

namespace memtrace::cli {

// If the command is a launcher's: becomes it, standing in for the interpreter of its ranks, or warns what to type.
void pass_on_to_launcher(const std::vector<std::string>& command, const protocol::GivenOptions& options);

struct RankCommand {
  std::vector<std::string> program;
  protocol::GivenOptions options;
};
// What to run, in a process that such a launcher has started as its interpreter, with these arguments.
std::optional<RankCommand> take_rank_command(const std::vector<std::string>& arguments);

}  // namespace memtrace::cli
