// What bounds a process's memory, and the kernel's count of the processes that it has killed for want of it.
#pragma once

#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/proc/control_groups.h"
#include "share/lib/profile/tables.h"

namespace memtrace::proc {

// What was asked of Slurm on this node, if a task's variables say.
std::optional<Bytes> slurm_limit(const os::Environment& variables);

struct NodeMemory {
  Bytes total;
  Bytes available;
  Bytes free_swap;
};
NodeMemory node_memory(const fs::path& root = "/");

class LimitProbe {
 public:
  // `given` is the user's own word, or 0. `root` is where /proc and /sys are.
  LimitProbe(std::int64_t pid, Bytes given, fs::path root = "/");

  // All but `helpers`. `page_cache` is as it is now. `asked_of_slurm` serves if the process's variables do not say.
  [[nodiscard]] Limits read(std::optional<Bytes> asked_of_slurm = std::nullopt) const;

  // Null on a kernel before 4.13.
  [[nodiscard]] std::optional<std::int64_t> oom_kills() const;

  // The processes that hold at least a hundredth of the limit, under that limit.
  [[nodiscard]] std::vector<Neighbour> neighbours(const Limits& limits) const;

  [[nodiscard]] const ControlGroups& groups() const { return groups_; }

 private:
  [[nodiscard]] std::optional<LimitedGroup> tightest_group() const;
  [[nodiscard]] std::optional<std::int64_t> group_oom_kills() const;
  [[nodiscard]] fs::path proc(std::string_view name) const;

  std::int64_t pid_;
  Bytes given_;
  fs::path root_;
  ControlGroups groups_;
  std::optional<Bytes> from_slurm_;
};

}  // namespace memtrace::proc
