// Puts a scanner's result into its process's tables.
#pragma once

#include <functional>

#include "share/lib/profile/tables.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// Null for a stack that is not known.
using KeyOfSlot = std::function<std::optional<UsageKey>(std::uint32_t slot)>;

// Its holdings replace those of the last scan of its sort: at the end, or not. One that failed replaces nothing.
void add_scan(ProcessTables& tables, const wire::ScanResult& result, Moment time_s, bool at_end,
              const KeyOfSlot& key_of_slot);

}  // namespace memtrace::agent
