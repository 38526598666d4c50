// Says how much of a process's memory lies on the NUMA nodes that it runs on.
#pragma once

#include <map>
#include <set>

#include "agent/survey/private_pages.h"

namespace memtrace::agent {

using NumaNodes = std::set<int>;

class NumaMachine {
 public:
  // `root` is where /sys is.
  explicit NumaMachine(const std::filesystem::path& root = "/");

  [[nodiscard]] bool has_several_nodes() const { return !nearest_.empty(); }
  // Those with memory that are nearest to the cores.
  [[nodiscard]] NumaNodes nodes_of(const std::set<int>& cores) const;

 private:
  std::map<int, NumaNodes> nearest_;  // by core
};

// Where the threads that do its work last ran. That covers every way to bind a rank or its threads, and none.
std::set<int> working_cores(const proc::ProcessProbe& process);

struct Placement {
  std::int64_t local = 0;
  std::int64_t remote = 0;
};
// Of the text of `numa_maps`. Null if that has no pages.
std::optional<Placement> parse_placement(std::string_view text, const NumaNodes& local);
// From a sample of the blocks' pages. Null if the kernel will not tell.
std::optional<Placement> placement_of(std::int64_t pid, std::span<const Extent> blocks, const NumaNodes& local);

}  // namespace memtrace::agent
