// How much a process grew while its allocations were not recorded, by the kernel's count.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

// How long a stretch on each side of a pause is looked at, since its ends are known only to a reading.
double side_of(const Pause& pause);

// Negative if it shrank. MPI's start is left out, as is what a child or an attach begins with.
Bytes unrecorded_growth(const Rank& rank, const Process& process, const Pause& pause);

}  // namespace memtrace::analysis
