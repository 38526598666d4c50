// The options of a collection, on a command line.
#pragma once

#include <optional>

#include "launcher/run/run.h"
#include "runtime/layout/words.h"

// Its header takes long to compile.
namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace memtrace::cli {

// The first words that are never a program's name. The table of commands has a row for each.
inline constexpr layout::Words kCommandNames =
    "run report leaks peak oom diff predict jobs top attach ctl system export symbolize merge recover doctor help";

CLI::Option* add_repeatable(CLI::App& app, const std::string& flags, Words& values, const std::string& value_name,
                            const std::string& help);

void add_collection_options(CLI::App& app, protocol::GivenOptions& given);

// The program and its arguments, if the words are those of a `run` with nothing to explain.
std::optional<Words> parse_plain_run(Words arguments, protocol::GivenOptions& given);

}  // namespace memtrace::cli
