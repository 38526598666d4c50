// Tells an unfinished job that runs from one that was killed with its memtrace.
#pragma once

#include "aggregator/model/collection.h"
#include "aggregator/model/job.h"
#include "share/lib/os/files.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

// `glance` takes a job for running if its last sign of life is a moment old. `watch` waits for the next.
// `instant` is a glance that leaves it unknown rather than wait.
enum class Care : std::uint8_t { instant, glance, watch };

// On the job's only node, by who holds its folder. Anywhere else, by the aggregator's heartbeat beside the file, which
// can take some seconds. From there a suspended job looks dead. `folder` is the job's on this node, if not by its key.
Collection collection_of(const fs::path& job_file, const Job& job, Care care, fs::path folder = {});

// The address of the job's own aggregator, which may have died since.
std::optional<wire::Rendezvous> rendezvous_of(const fs::path& job_file, const Job& job);

}  // namespace memtrace::aggregator
