// What the commands that read and show have in common.
#pragma once

#include "agent/protocol/wire.pb.h"
#include "launcher/commands/commands.h"
#include "launcher/views/views.h"

namespace memtrace {

// Each throws UserError.
std::vector<int> ranks_in(const Words& lists);
ReportOptions options_from(const ReadArguments& arguments);
std::optional<Bytes> size_option(const char* flag, const std::string& value);

void print(const std::string& text);

// Warns of ranks whose stacks could not be read. False if none could.
bool print_stacks(const std::vector<wire::Answer>& answers, const ReadArguments& arguments);

// Names what it can of the frames that lack a name or a line, and returns how many gained one.
std::size_t mend_names(const std::string& file, const Words& search_dirs);

}  // namespace memtrace
