#include "share/lib/os/process.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::os {
namespace {

// Returns an errno value. Not posix_spawn, which before glibc 2.26 neither starts a session nor reports a failed exec.
int spawn(const Command& command, bool own_session, pid_t& pid) {
  std::vector<char*> arguments{const_cast<char*>(command.program.c_str())};
  for (const std::string& argument : command.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) environment.push_back(*variable);
  }
  environment.push_back(nullptr);

  const auto count = static_cast<int>(command.descriptors.size());
  const Descriptor nothing = Descriptor::open("/dev/null", O_RDWR);
  std::vector<Descriptor> copies;  // out of the way of the numbers that they are to take
  for (const int descriptor : command.descriptors) {
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, count);
    copies.emplace_back(copy >= 0 ? copy : fcntl(nothing.get(), F_DUPFD_CLOEXEC, count));
  }

  // A fork would have to copy a large aggregator's page tables, and could be refused for its size.
  volatile int error = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): it makes system calls only
  const pid_t child = vfork();
  if (child == 0) {
    if (own_session) setsid();
    for (std::size_t target = 0; target < copies.size(); ++target) dup2(copies[target].get(), static_cast<int>(target));
    execve(arguments[0], arguments.data(), environment.data());
    error = errno;
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (child < 0) return errno;
  if (error != 0) {
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    return error;
  }
  pid = child;
  return 0;
}

void require_started(int error, const Command& command) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command.program.string());
}

}  // namespace

Child::Child(const Command& command, bool own_session) : pid_(0) {
  require_started(spawn(command, own_session, pid_), command);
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
    _exit(spawn(command, true, helper));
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
