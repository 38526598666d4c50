// In a very large job most ranks are stored in outline: their own peaks and ends, but no process. Each is shown with
// the processes of its model, a rank that has the same likeness (agent/history/likeness.h).
#pragma once

#include "aggregator/model/job.h"

namespace memtrace {

// Finds each outline's model, on its own node if there is one, and gives it the limits of that node.
void find_models(Job& job);

// For a rank that is looked at by itself: the model's processes become its own. Then call `settle_models`.
void fill_in(Rank& outline);

// After ranks have been filled in, or taken out of the job. An outline takes the place of each model that has gone.
void settle_models(Job& job);

// The outlines that each model stands for, in order.
using Lookalikes = std::map<int, std::vector<int>>;
Lookalikes lookalikes_in(const Job& job);
// To a sorted list, which stays so.
void add_lookalikes(std::vector<int>& ranks, const Lookalikes& lookalikes);

}  // namespace memtrace
