// Finds a program as a shell would.
#pragma once

#include "share/lib/os/files.h"

namespace memtrace::os {

// Null unless it can be run. A name with a slash is not searched for.
std::optional<fs::path> find_program(const std::string& name);

}  // namespace memtrace::os
