// The job file's name: the default, or the user's with Slurm's patterns filled in.
#pragma once

#include "agent/job/identity.h"
#include "agent/os/files.h"

namespace memtrace {

// Absolute. `variables` are the job's.
fs::path output_path(std::string_view pattern, const Identity& identity, const Environment& variables,
                     const fs::path& program);

}  // namespace memtrace
