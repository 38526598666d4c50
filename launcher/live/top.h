// The live view. It follows the job file, so it works wherever that can be read and costs the job nothing.
#pragma once

#include <functional>
#include <memory>

#include "launcher/views/report.h"
#include "share/lib/os/files.h"

namespace memtrace::cli {

using ReportLoader = std::function<std::unique_ptr<Report>()>;

// Until the user quits. `load` reads the file anew, on another thread.
void watch_in_terminal(const fs::path& file, const ReportLoader& load);

std::string top_snapshot(const Report& report);

}  // namespace memtrace::cli
