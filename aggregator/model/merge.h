// Joins parts of one job that were stored apart.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace {

// Takes each rank from whichever has more of it. The part's times are moved by the hosts' wall clocks.
void merge_into(Job& job, Job part);

}  // namespace memtrace
