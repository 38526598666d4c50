// Looks up the job that `memtrace attach --job` names.
#pragma once

#include "share/lib/job/identity.h"

namespace memtrace::cli {

struct QueuedJob {
  job::SlurmId id;                 // of the job itself, for a task of an array. An empty step is any
  std::vector<std::string> nodes;  // the step's, or else the job's
  std::string node_list;           // the same, as Slurm writes it
  os::Environment variables;       // those of the job's that name its file
};

// Throws UserError unless the job, and the step if one is named, is this user's and is running.
QueuedJob look_up_job(std::string_view name);

}  // namespace memtrace::cli
