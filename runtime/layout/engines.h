// The container engines that memtrace follows a program through: Apptainer, and Singularity, which it grew from.
#pragma once

#include "runtime/layout/words.h"

namespace memtrace::layout {

constexpr Words kEngineCommands = "apptainer singularity";
// These stay beside the program, to hold its image or be its parent. None is the user's.
constexpr Words kEngineProcesses =
    "apptainer singularity starter starter-suid appinit sinit squashfuse squashfuse_ll fuse-overlayfs fuse2fs "
    "gocryptfs";
// In a container, one of these names its image.
constexpr Words kImageVariables = "APPTAINER_CONTAINER SINGULARITY_CONTAINER";

// In a rank's folder, once the rank has started a container.
constexpr const char* kContainerScript = "container.sh";

}  // namespace memtrace::layout
