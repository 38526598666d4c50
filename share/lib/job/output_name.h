// The job file's name: the default, or the user's with Slurm's patterns filled in.
#pragma once

#include "share/lib/job/identity.h"
#include "share/lib/os/files.h"

namespace memtrace::job {

// Absolute. `variables` are the job's.
fs::path output_path(std::string_view pattern, const Identity& identity, const os::Environment& variables,
                     const fs::path& program);

}  // namespace memtrace::job
