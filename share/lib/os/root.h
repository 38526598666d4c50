// Paths under another root, such as a container's.
#pragma once

#include "share/lib/os/files.h"

namespace memtrace::os {

// Where we find what is `path` under `root`. The kernel would follow an absolute link from our own root.
fs::path within(const fs::path& root, const fs::path& path);

}  // namespace memtrace::os
