// Finds the ranks that `memtrace attach` is to join.
#pragma once

#include "launcher/remote/nodes.h"
#include "launcher/remote/slurm_queue.h"

namespace memtrace::cli {

struct Wanted {
  std::vector<int> pids;
  int launcher = 0;
  std::string name;
  std::vector<int> ranks;  // empty for all, as is `nodes`
  std::vector<std::string> nodes;
  std::optional<QueuedJob> slurm;
};

struct FoundJob {
  std::vector<wire::Target> targets;  // by rank, each with its host. Some may have a problem
  int size = 1;
  std::vector<int> chosen;      // with those on nodes that could not be reached
  os::Environment variables{};  // those of the job's that are known
};

// Throws UserError if there is no such job, or more than one.
FoundJob find_job(Nodes& nodes, const Wanted& wanted);

// "rank 3 (pid 81076 on cn45)"
std::string target_phrase(const wire::Target& target);

}  // namespace memtrace::cli
