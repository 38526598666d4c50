// Takes the runtime and a rank's folder into a container, with nothing installed in its image.
#pragma once

#include "share/lib/container/engine_command.h"

namespace memtrace::container {

// The options to add to the command. `others` is what the user preloads on the host, which the engine is to see too.
// Throws UserError if that container cannot be given more files.
std::vector<std::string> options_to_enter(const EngineCommand& command, const fs::path& rank_folder,
                                          const std::string& others);

// LD_PRELOAD's value, less the runtime.
std::string without_runtime(std::string preload);

}  // namespace memtrace::container
