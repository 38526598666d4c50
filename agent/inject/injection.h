// Has a running process load our runtime, and call one of its entry points.
#pragma once

#include "share/lib/os/files.h"

namespace memtrace::agent {

// Calls `function(text)` of the library, which is loaded first if need be.
// Returns the longest that a thread was stopped, in seconds. Throws UserError, and then the process runs on as before.
// Run it in a process of its own: see StoppedThread.
double call_in_process(int pid, const fs::path& library, const char* function, const std::string& text);

}  // namespace memtrace::agent
