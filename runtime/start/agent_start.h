// Starts an agent for this process, when no memtrace command has done so.
#pragma once

#include <span>

namespace memtrace::runtime {

// Writes the path of a file of this installation, given relative to the runtime's folder.
bool installed_path(const char* relative, std::span<char> path);

// A helper must not profile itself, and nothing of the program's should be loaded into it.
void copy_environment_without_preload(std::span<char*> copy);

enum class AgentStart {
  started,
  refused,     // it has said why
  not_a_rank,  // a launcher or an interactive shell, whose children may be ranks
};

// Writes the rank's folder. It is the agent that reads the settings.
AgentStart start_agent(std::span<char> folder);

}  // namespace memtrace::runtime
