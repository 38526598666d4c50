// Joins parts of one job that were stored apart.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace {

// A key alone does not tell: a launcher or a user may give two runs one name.
bool are_of_one_run(const Job& a, const Job& b);

// Takes each rank from whichever has more of it. The part's times are moved by the hosts' wall clocks.
void merge_into(Job& job, Job part);

// `rescued` has one rank: see extend.h. Returns whether it added anything.
bool extend_with(Job& job, Job rescued);

}  // namespace memtrace
