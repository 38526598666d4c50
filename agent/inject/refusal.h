// The reasons for which a process cannot be attached to, each with its remedy.
#pragma once

#include "share/lib/os/files.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {

bool has_ended(int pid, int thread);

// Throws UserError if the process is missing or another user's.
void require_own(int pid);

// Throws UserError if it is static, stopped, traced, or for another processor. Leaves it untouched.
void require_injectable(int pid);

// After ptrace has refused. `root` is where /proc is.
UserError why_not_traceable(int pid, const fs::path& root = "/");

UserError ended_process();

}  // namespace memtrace::agent
