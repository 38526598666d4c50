#include "runtime/start/agent_start.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/bind/loaded_modules.h"

namespace memtrace::runtime {
namespace {

int spawn_agent(int output, pid_t& child) {
  static std::array<char, PATH_MAX> path;
  static std::array<char*, 8192> environment;
  if (!installed_path("../libexec/memtrace/memtrace-agent", path)) return ENAMETOOLONG;
  copy_environment_without_preload(environment);
  std::array<char, 16> mode{"--for-parent"};
  const std::array<char*, 3> arguments{path.data(), mode.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawnattr_t unmasked;  // its mask begins empty
  posix_spawnattr_init(&unmasked);
  posix_spawnattr_setflags(&unmasked, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawn(&child, path.data(), &actions, &unmasked, arguments.data(), environment.data());
  posix_spawnattr_destroy(&unmasked);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

void copy_environment_without_preload(std::span<char*> copy) {
  std::size_t used = 0;
  for (char** variable = environ; *variable != nullptr && used + 1 < copy.size(); ++variable) {
    if (std::strncmp(*variable, "LD_PRELOAD=", std::strlen("LD_PRELOAD=")) != 0) copy[used++] = *variable;
  }
  copy[used] = nullptr;
}

bool installed_path(const char* relative, std::span<char> path) {
  static std::array<char, PATH_MAX> runtime;
  // Resolved once, as the program may change its working directory.
  if (runtime[0] == '\0' && realpath(module_at(runtime.data()).name, runtime.data()) == nullptr) return false;
  const auto folder_length = static_cast<int>(std::strrchr(runtime.data(), '/') - runtime.data());
  const int length = std::snprintf(path.data(), path.size(), "%.*s/%s", folder_length, runtime.data(), relative);
  return length > 0 && static_cast<std::size_t>(length) < path.size();
}

AgentStart start_agent(std::span<char> folder) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return AgentStart::refused;
  pid_t child = 0;
  const int error = spawn_agent(ends[1], child);
  close(ends[1]);
  ssize_t length = 0;
  if (error == 0) {
    length = TEMP_FAILURE_RETRY(read(ends[0], folder.data(), folder.size() - 1));
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  } else {
    dprintf(STDERR_FILENO,
            "memtrace: warning: cannot start memtrace-agent: %s. The program runs unprofiled.\n"
            "  Preload libmemtrace.so from a whole installation, with libexec beside lib.\n",
            std::strerror(error));
  }
  close(ends[0]);
  if (length <= 0) return AgentStart::refused;
  folder[length] = '\0';
  return folder[0] == '/' ? AgentStart::started : AgentStart::not_a_rank;
}

}  // namespace memtrace::runtime
