// Reads an engine's command line, such as `apptainer exec --contain app.sif ./app`.
#pragma once

#include "share/lib/container/image.h"

namespace memtrace::container {

struct EngineCommand {
  std::size_t first_option = 0;  // the index of the word after its verb
  Image image;                   // whose path may be a URI
  bool drops_variables = false;  // the host's, that is
  bool writes_to_image = false;
};

// Null unless it runs a program in an image. The engine also takes its options from `variables`.
std::optional<EngineCommand> read_engine_command(const std::vector<std::string>& words,
                                                 const os::Environment& variables);

}  // namespace memtrace::container
