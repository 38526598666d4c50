// Writes what was rescued beside a job file into it. The nodes of a job may all do that at once.
#pragma once

#include "share/lib/os/files.h"

namespace memtrace::cli {

struct Completion {
  fs::path file;  // which need not exist
  std::string key;
  fs::path folder;  // the job's on this node, if there is one
  bool waits;       // for another that is at it, which otherwise does the work of both
};

// It leaves the file of a running job alone, and finishes one in which no rank is left running.
// Returns the file's name, which has a number if another job had taken it.
fs::path complete_file(const Completion& completion);

}  // namespace memtrace::cli
