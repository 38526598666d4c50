// Finds and reads the frame rules that a user keeps.
#pragma once

#include "aggregator/analysis/sites/frame_roles.h"
#include "launcher/commands/commands.h"
#include "launcher/run/typed_file.h"

namespace memtrace::cli {

// From the flags, and from the rules files that they name; else those of MEMTRACE_RULES; else the nearest
// memtrace.rules. Throws UserError.
analysis::SiteRules site_rules_from(const ReadArguments& arguments);

}  // namespace memtrace::cli
