// Holds --nodes against the nodes that a run's ranks turn up on, since no rank knows where the others are.
#pragma once

#include "aggregator/model/job.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

// Before each commit. At the last, warns of the nodes that had no rank: in the file and, if none had, on the terminal.
void settle_chosen_nodes(const wire::Launch& launch, Job& job);

}  // namespace memtrace::aggregator
