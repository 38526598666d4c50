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

// For a search by a launcher's pid, or by its daemons' connections. From the table that srun and Open MPI 4 keep for
// debuggers, the targets are each rank's host and pid. Without one, they are this node's ranks, with no host, and
// the answer names the daemons that lead to the rest.
wire::FromAttacher search_from_launcher(const wire::Search& search);

}  // namespace memtrace::agent
