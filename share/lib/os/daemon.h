// Makes a detached helper a good neighbour of the job that it outlives.
#pragma once

namespace memtrace::os {

// Closes all but the first `descriptors`, leaves the rank's cores and working directory,
// and ignores the signals with which a scheduler ends a job: the helper must record that end.
void become_daemon(int descriptors);

// Lowers the priority. Not for an agent, which must not be kept waiting while its node fills, nor while it holds a lock
// of the rank's in the kernel.
void yield_to_the_job();

}  // namespace memtrace::os
