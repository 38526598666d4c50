// The work of Slurm's epilogs on one node, as the job's user, and the records that tell them what is that job's.
#pragma once

#include "share/lib/job/job_folder.h"

namespace memtrace::job {

// These three do nothing outside Slurm, and never throw.
void label_for_epilog(const JobFolder& folder);
void record_stray_spool(const fs::path& spool, const fs::path& output_folder);
void forget_stray_spool(const fs::path& spool);

// Until no agent of an ended rank of the job is still at work, or the deadline. Then recovers the ranks whose agents
// were killed.
void await_agents_of_ended_ranks(const std::string& job_id, double deadline_s);

// Waits until the deadline for the job's helpers, recovers and removes its folders, and moves its spools beside their
// output. Spools of any job that could not be moved for a week are removed.
void clean_up_after(const std::string& job_id, double deadline_s);

}  // namespace memtrace::job
