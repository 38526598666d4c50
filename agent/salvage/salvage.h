// Reads the ledgers that outlived their agents, and puts what they hold beside the job file. It changes no ledger.
#pragma once

#include "share/lib/job/remains.h"

namespace memtrace::agent {

// Throws std::exception if they cannot be written there.
void salvage(const std::vector<job::Orphan>& orphans, const fs::path& output);

}  // namespace memtrace::agent
