// A container sees none of our files, and may be given none of our variables. So a container engine that finds itself
// preloaded starts over as memtrace-container, which adds both to its command line.
#pragma once

namespace memtrace::runtime {

// From the runtime's constructor, with main's arguments. Returns unless this is an engine in a rank that records.
void restart_if_engine(int count, char** arguments);

}  // namespace memtrace::runtime
