// The text files that a user keeps for memtrace: frame rules and suppressions.
#pragma once

#include "aggregator/analysis/sites/frame_roles.h"
#include "launcher/commands/commands.h"

namespace memtrace::cli {

// Each throws UserError.
std::string read_typed_file(const std::string& file);

// From the flags, and from the rules files that they name; else those of MEMTRACE_RULES; else the nearest
// memtrace.rules.
analysis::SiteRules site_rules_from(const ReadArguments& arguments);

// Reads the rules files that a collection is given, so that a bad one is told of at its start.
void check_rules(const wire::Settings& settings);

}  // namespace memtrace::cli
