// One scan of a process: whether each stack's recorded blocks are lost or held, and by what.
// Use it in a process that ends soon, as it limits that one's memory.
#pragma once

#include <functional>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent::holders {

// Is given a result that has only the pause, as soon as the process goes on.
using PauseListener = std::function<void(const wire::ScanResult&)>;

// A failure is the result's `problem`.
wire::ScanResult scan(const wire::ScanRequest& request, const PauseListener& after_pause);

}  // namespace memtrace::agent::holders
