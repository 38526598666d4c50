// What an agent leaves in its rank's folder, so that the ledgers can be read if it is killed.
#pragma once

#include "share/lib/job/job_folder.h"
#include "share/lib/proc/control_groups.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

// share/slurm/task-epilog.sh knows this name too.
constexpr const char* kRemainsFile = "remains";

// In the job's folder. Its time is that of the first try.
constexpr const char* kRecoveryLock = "recovery.lock";

// `memtrace --for-recovery FOLDER WHEN` completes the file of a job from its folder, and removes that.
constexpr std::string_view kForRecovery = "--for-recovery";
constexpr const char* kAsItEnds = "end";
constexpr const char* kInALaterJob = "later";  // whose memory it must spare, and whose output it must leave alone

// Never throws.
void write_remains(const fs::path& rank_folder, const wire::Launch& launch, const proc::ControlGroups& groups);

struct Orphan {
  fs::path folder;
  wire::Remains remains;

  // Its program may have outlived its agent.
  [[nodiscard]] bool still_runs() const;
  // Whether the kernel has killed its whole control group, as far as that or one above it is left to say.
  [[nodiscard]] bool was_killed_with_group() const;
};

// The ranks in a job's folder whose agents were killed, in order.
std::vector<Orphan> orphans_in(const fs::path& job_folder);

os::Command recovery_command(const fs::path& job_folder, const char* when);

}  // namespace memtrace::job
