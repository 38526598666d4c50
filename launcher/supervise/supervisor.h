// Runs one rank: starts its helpers and its program, and waits a bounded time until its data is stored.
#pragma once

#include "launcher/supervise/program.h"
#include "share/lib/job/identity.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::cli {

struct Supervised {
  Ending ending;
  std::string summary;  // set on one rank of the job
};

// Throws only before the program has started. After that, a fault of ours is a warning.
Supervised supervise(const std::vector<std::string>& command, const wire::Settings& settings,
                     const job::Identity& identity);

}  // namespace memtrace::cli
