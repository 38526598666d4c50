// The commands, once their arguments are parsed. Each returns its exit code.
#pragma once

#include <string>
#include <vector>

#include "agent/protocol/settings.h"

namespace memtrace {

int run_command(const std::vector<std::string>& program, const GivenOptions& options);

// Says what is wrong with a `run` once on each node, however many ranks there are.
void complain_once(const std::exception& error);

struct ReportArguments {
  std::string file;
  bool json = false;
  bool summary = false;
  bool all = false;
  std::vector<std::string> ranks;
  std::vector<std::string> skip_frames;
  std::vector<std::string> user_modules;
};
std::string make_report_text(const ReportArguments& arguments);
int report_command(const ReportArguments& arguments);

struct MergeArguments {
  std::vector<std::string> parts;
  std::string output;
  std::vector<std::string> search_dirs;
  bool force = false;
};
int merge_command(const MergeArguments& arguments);

// Parses the command line, and runs its command.
int dispatch(std::vector<std::string> arguments);

}  // namespace memtrace
