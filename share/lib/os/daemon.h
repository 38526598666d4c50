// Makes a detached helper a good neighbour of the job that it outlives.
#pragma once

namespace memtrace::os {

// Closes all but the first `descriptors`, leaves the rank's cores and working directory, lowers the priority,
// and ignores the signals with which a scheduler ends a job: the helper must record that end.
void become_daemon(int descriptors);

}  // namespace memtrace::os
