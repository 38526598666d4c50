// Finds the processes on this node that `memtrace attach` means, and their ranks.
#pragma once

#include "share/lib/os/files.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// A pid that cannot be attached to comes back with its problem.
std::vector<wire::Target> find_targets(const wire::Search& search);

struct AttachState {
  bool has_runtime = false;            // preloaded, so that it needs no ptrace
  std::optional<fs::path> job_folder;  // of a collection that it is in
  bool paused = false;
};
AttachState attach_state_of(int pid);

// Each rank's host and pid, from the table that mpirun and srun keep for debuggers. A job without MPI has no table;
// then these are the launcher's ranks on this node, without a host.
std::vector<wire::Target> ranks_of_launcher(int pid);

}  // namespace memtrace::agent
