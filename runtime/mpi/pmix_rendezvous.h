// Carries the aggregator's address and key to nodes that share no folder with rank 0.
#pragma once

namespace memtrace::shim {

// Copies rank 0's rendezvous file into this node's job folder, over the PMIx connection that MPI has made.
// Call only after MPI_Init: a PMIx_Init of our own would make that fail. Gives up after two seconds.
void share_rendezvous(const char* job_folder, int rank);

}  // namespace memtrace::shim
