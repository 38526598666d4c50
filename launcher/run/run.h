// Profiles a program as its supervisor. Every rank has one, so nothing here may need HDF5, ZeroMQ or ncurses.
#pragma once

#include <string>
#include <vector>

#include "share/lib/protocol/settings.h"

namespace memtrace::cli {

using Words = std::vector<std::string>;

// Returns the exit code.
int run_command(const Words& program, const protocol::GivenOptions& options);

// Says what is wrong with a `run` once on each node, however many ranks there are.
void complain_once(const std::exception& error);

// Reads the rules files that a collection is given, so that a bad one is told of at its start.
void check_rules(const wire::Settings& settings);

// To standard error.
void print_summary(const std::string& summary);

// Becomes one of the programs in libexec. Throws UserError.
[[noreturn]] void hand_over_to(const std::string& helper, const Words& arguments);

}  // namespace memtrace::cli
