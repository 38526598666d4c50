// Finds and reads the files of many jobs.
#pragma once

#include "aggregator/analysis/compare/job_digest.h"
#include "launcher/commands/commands.h"
#include "launcher/views/report.h"

namespace memtrace::cli {

// One for each file that is named, and for each .h5 file in or under a folder that is, but for hidden ones. What cannot
// be read has its `error`.
std::vector<analysis::JobDigest> digest_files(const Words& paths, const ReportOptions& options);

}  // namespace memtrace::cli
