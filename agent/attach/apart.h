// Runs work for each of a node's ranks in processes of their own, at once. So ranks that wait for each other are
// stopped together rather than in turn, and a thread that ptrace still holds is let go.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace memtrace::agent {

// The results are in the order of the indexes. That of a process that died is empty.
std::vector<std::string> run_apart(std::size_t count, const std::function<std::string(std::size_t index)>& work);

}  // namespace memtrace::agent
