// The commands, once their arguments are parsed. Each returns its exit code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/run/run.h"

namespace memtrace::cli {

constexpr int kExitFound = 1;
constexpr int kExitNotJudged = 3;

int system_command(const protocol::GivenOptions& options);

// What every command that reads a job file takes.
struct ReadArguments {
  Words files;
  bool json = false;
  bool all = false;
  Words ranks;
  Words skip_frames;
  Words user_modules;
  Words rules_files;
  std::string memory_limit;
};

int report_command(const ReadArguments& arguments, bool summary, const std::optional<std::string>& html = {});
int top_command(const ReadArguments& arguments);
int peak_command(const ReadArguments& arguments, bool tree);
int oom_command(const ReadArguments& arguments);

// Prints to standard error. A failure is only a warning.
void summarize(const std::string& file, const Words& rules_files);

struct LeaksArguments : ReadArguments {
  bool check = false;
  bool unfreed = false;
  bool churn = false;
  std::string threshold;
  Words suppressions;
};
int leaks_command(const LeaksArguments& arguments);

struct DiffArguments : ReadArguments {
  bool check = false;
  std::string threshold;
  std::string marks;
};
int diff_command(const DiffArguments& arguments);

struct PredictArguments : ReadArguments {
  std::string parameter;
  std::string at;
  std::string at_ranks;
  std::string limit;
};
int predict_command(const PredictArguments& arguments);

struct JobsArguments : ReadArguments {
  std::optional<std::string> csv;
  std::optional<std::string> html;
  std::optional<std::string> prometheus;
  Words ignored_tags;
};
int jobs_command(const JobsArguments& arguments);

struct ExportArguments : ReadArguments {
  std::string format;
  std::string output;
  Words kinds;
  std::string moment;
};
int export_command(const ExportArguments& arguments);
Words export_format_names();

struct AttachArguments {
  Words pids;
  std::string launcher;
  std::string job;
  std::string name;
  std::string rsh;
  bool stacks = false;
  ReadArguments showing;  // for `stacks`
  protocol::GivenOptions options;
};
int attach_command(const AttachArguments& arguments);

struct ControlArguments : ReadArguments {
  std::string verb;
  Words nodes;
};
int control_command(const ControlArguments& arguments);

struct MergeArguments {
  Words parts;
  std::string output;
  Words search_dirs;
  bool force = false;
};
int merge_command(const MergeArguments& arguments);

int recover_command(const std::string& file);
// For a job's folder whose agents were killed: see job::kForRecovery.
void recover_folder(const std::string& folder, const std::string& when);

int symbolize_command(const std::string& file, const Words& search_dirs);

// Parses the command line, and runs its command.
int dispatch(Words arguments);

}  // namespace memtrace::cli
