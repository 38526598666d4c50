// What the commands that read and show have in common.
#pragma once

#include <memory>

#include "aggregator/rescue/liveness.h"
#include "launcher/commands/commands.h"
#include "launcher/views/views.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::cli {

// Each throws UserError.
std::vector<int> ranks_in(const Words& lists);
ReportOptions options_from(const ReadArguments& arguments);
std::optional<Bytes> size_option(const char* flag, const std::string& value);
std::string output_named(const char* flag, const std::string& value);
// With what was rescued beside it, if it stops early.
std::unique_ptr<Report> read_report(const std::string& file, ReportOptions options, aggregator::Care care);
// The same, and tells a terminal so.
std::unique_ptr<Report> load_report(const std::string& file, ReportOptions options,
                                    aggregator::Care care = aggregator::Care::glance);

// To standard output, in colour if that is wanted.
void print(const std::string& text);

// Warns of ranks whose stacks could not be read. False if none could. `report` adds its device calls.
bool print_stacks(const std::vector<wire::Answer>& answers, const ReadArguments& arguments,
                  const Report* report = nullptr);

// Names what it can of the frames that lack a name or a line, and returns how many gained one.
std::size_t mend_names(const std::string& file, const Words& search_dirs);

}  // namespace memtrace::cli
