// Brings a rank whose data stops early up to date with figures that were rescued.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace {

// Whether `later` can add anything: it is newer, or was read from the ledgers, which have the last word.
bool is_extended_by(const Rank& rank, const Rank& later);

// `later` is on the same tree and clock. It is an agent's brief or, if it is `recovered`, all that the ledgers held.
// Neither has the history of its stacks, so the rank keeps its own.
void extend(Rank& rank, Rank later);

}  // namespace memtrace
