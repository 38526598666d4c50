// The live blocks and mappings that a stopped process's runtime has recorded, from its private tables.
#pragma once

#include "agent/holders/remote_memory.h"
#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent::holders {

struct Recorded : Span {
  float weight = 1;         // the blocks that it stands for
  std::uint32_t stack = 0;  // the ledger's
  bool is_mapping = false;
};

// Throws std::out_of_range if the tables are damaged.
std::vector<Recorded> read_recorded(const RemoteMemory& memory, const LedgerReader& ledger);

// Sorts them for `recorded_at`, and drops what a table that was being changed had twice.
void sort_recorded(std::vector<Recorded>& recorded);
// Null if none starts there.
const Recorded* recorded_at(const std::vector<Recorded>& recorded, Address start);

}  // namespace memtrace::agent::holders
