// Divides a process's resident memory into parts, from its areas and from what its ledger knows of them.
#pragma once

#include <functional>

#include "agent/ledger/ledger_reader.h"
#include "share/lib/proc/areas.h"

namespace memtrace::agent {

struct LedgerView {
  std::vector<PlacedBlock> large;
  Bytes live_heap = 0;
  Bytes live_mapped = 0;
  Bytes own = 0;
};

struct Parts {
  Breakdown breakdown;
  std::vector<Residency> residency;
};

// The kernel cannot tell a small live block from a freed one, so small blocks are taken to be resident.
Parts divide(const std::vector<proc::Area>& areas, const LedgerView& ledger,
             const std::function<Bytes(std::uint64_t start, std::uint64_t end)>& resident_in);

}  // namespace memtrace::agent
