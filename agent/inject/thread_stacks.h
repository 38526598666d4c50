// Where each thread of a running process is. Nothing is loaded into it, and each thread stops for a moment only.
#pragma once

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// Throws UserError. Run it in a process of its own: see StoppedThread.
wire::Answer read_thread_stacks(int pid, const wire::Settings& settings);

}  // namespace memtrace::agent
