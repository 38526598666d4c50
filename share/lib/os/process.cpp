#include "share/lib/os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::os {
namespace {

// Returns an errno value.
int spawn(const Command& command, short flags, pid_t& pid) {
  std::vector<char*> arguments{const_cast<char*>(command.program.c_str())};
  for (const std::string& argument : command.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Descriptor> copies;  // out of the way of the numbers that they are to take
  const auto count = static_cast<int>(command.descriptors.size());
  for (int target = 0; target < count; ++target) {
    const Descriptor& copy = copies.emplace_back(fcntl(command.descriptors[target], F_DUPFD_CLOEXEC, count));
    if (copy) {
      posix_spawn_file_actions_adddup2(&actions, copy.get(), target);
    } else {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, flags);
  const int error = posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

void require_started(int error, const Command& command) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command.program.string());
}

}  // namespace

Child::Child(const Command& command, bool own_session) : pid_(0) {
  require_started(spawn(command, own_session ? POSIX_SPAWN_SETSID : 0, pid_), command);
}

Child::~Child() {
  if (pid_ != 0) kill(pid_, SIGKILL);
  wait();
}

void Child::wait() {
  if (pid_ != 0) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  pid_ = 0;
}

bool Child::has_ended() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

void start_detached(const Command& command) {
  const pid_t middle = checked(fork(), "cannot fork");
  if (middle == 0) {
    pid_t helper = 0;
    _exit(spawn(command, POSIX_SPAWN_SETSID, helper));
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
  require_started(WEXITSTATUS(status), command);
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::optional<std::string> environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

Environment parse_environment(std::string_view text) {
  Environment variables;
  std::istringstream words{std::string(text)};
  for (std::string word; std::getline(words, word, '\0');) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) variables.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  return variables;
}

Environment own_environment() {
  Environment variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.merge(parse_environment(*variable));
  return variables;
}

std::vector<std::string> command_of(int pid) {
  std::vector<std::string> words;
  std::istringstream text(read_file("/proc/" + std::to_string(pid) + "/cmdline").value_or(""));
  for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace memtrace::os
