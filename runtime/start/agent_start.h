// Starts an agent for this process, when no memtrace command has done so.
#pragma once

#include <span>

namespace memtrace::runtime {

// Writes the path of a file of this installation, given relative to the runtime's folder.
bool installed_path(const char* relative, std::span<char> path);

// Writes the rank's folder. The agent reads the settings, and has warned about them if this returns false.
bool start_agent(std::span<char> folder);

}  // namespace memtrace::runtime
