// The parts of `peak` that are about large arrays: those that every rank repeats, and those on another NUMA node.
#pragma once

#include "launcher/views/json.h"

namespace memtrace::cli {

// Each is empty if there is nothing to say.
std::string replicas_text(const Report& report);
std::string numa_text(const Report& report);

namespace json {

// `replicated`, `zeros`, `saving` and `remote_arrays`.
Json of_arrays(const Report& report);
Json of_numa(const Rank& rank);

}  // namespace json
}  // namespace memtrace::cli
