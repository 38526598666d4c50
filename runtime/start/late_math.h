// The runtime's calls to libm, which is loaded only for a process that records.
// Linked, it would be a third of what a dormant runtime adds to the start of a short command.
#pragma once

namespace memtrace::runtime {

// Nothing may be sampled unless this has returned true.
bool load_math();

}  // namespace memtrace::runtime
