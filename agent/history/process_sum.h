// Sums the facts and the tables of two ended processes, as their columns say.
#pragma once

#include "share/lib/profile/facts.h"

namespace memtrace::agent {

// Leaves the peaks by kind to the caller, since its stacks' shares go with them.
void add_process(ProcessFacts& facts, ProcessTables& tables, const ProcessFacts& more_facts,
                 const ProcessTables& more_tables);

}  // namespace memtrace::agent
