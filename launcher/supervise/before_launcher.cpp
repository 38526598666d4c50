#include "launcher/supervise/before_launcher.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "launcher/supervise/program.h"
#include "share/lib/job/identity.h"
#include "share/lib/os/files.h"
#include "share/lib/os/log.h"

namespace memtrace::cli {
namespace {

// The launcher's variable, the user's value of that, and then each option's flags and value.
constexpr const char* kStandInVariable = "MEMTRACE_STAND_IN";
constexpr char kEndOfField = '\x1f';

// With these, torchrun starts no interpreter.
constexpr layout::Words kWithoutPython = "--no-python --no_python --run-path --run_path";

[[noreturn]] void stand_in(const char* variable, const std::vector<std::string>& command,
                           const protocol::GivenOptions& options) {
  std::string fields = fmt::format("{1}{0}{2}{0}", kEndOfField, variable, os::environment_value(variable).value_or(""));
  for (const auto& [flags, values] : options) {
    for (const std::string& value : values) fields += fmt::format("{1}{0}{2}{0}", kEndOfField, flags, value);
  }
  setenv(kStandInVariable, fields.c_str(), 1);
  setenv(variable, os::installed("bin/memtrace").c_str(), 1);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  execvp(arguments.front(), arguments.data());
  throw StartError(command.front(), errno);
}

}  // namespace

void pass_on_to_launcher(const std::vector<std::string>& command, const protocol::GivenOptions& options) {
  const layout::Launcher* launcher = job::launcher_in(command);
  if (launcher == nullptr) return;
  const auto is_without_python = [](const std::string& word) { return kWithoutPython.contains(word); };
  if (launcher->python != nullptr && std::ranges::none_of(command, is_without_python))
    stand_in(launcher->python, command, options);
  const std::string name = launcher->python != nullptr ? launcher->name : fs::path(command[0]).filename().string();
  os::log_warning(
      fmt::format("this profiles {0} itself, so its ranks are not told apart, and those on other nodes are not seen.\n"
                  "  To mend it: put memtrace right before the program, as in `{0} {1} memtrace ./app`",
                  name, launcher->python != nullptr ? "--nproc-per-node 4 --no-python" : "-n 4"));
}

std::optional<RankCommand> take_rank_command(const std::vector<std::string>& arguments) {
  std::istringstream fields(os::environment_value(kStandInVariable).value_or(""));
  std::string variable;
  std::string python;
  if (!std::getline(std::getline(fields, variable, kEndOfField), python, kEndOfField)) return std::nullopt;
  unsetenv(kStandInVariable);
  python.empty() ? unsetenv(variable.c_str()) : setenv(variable.c_str(), python.c_str(), 1);
  // The launcher's own, by the name that it was started with: a virtual environment goes by that.
  if (const auto launcher = os::command_of(getppid()); python.empty() && !launcher.empty()) python = launcher[0];

  RankCommand command{{python}, {}};
  command.program.insert(command.program.end(), arguments.begin(), arguments.end());
  for (std::string flags, value; std::getline(std::getline(fields, flags, kEndOfField), value, kEndOfField);) {
    for (const protocol::Option& option : protocol::collection_options()) {
      if (option.flags == flags) command.options[option.flags].push_back(value);
    }
  }
  return command;
}

}  // namespace memtrace::cli
