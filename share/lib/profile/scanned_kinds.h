// The kinds of memory that a scan can call lost or held.
#pragma once

#include "runtime/layout/memory_kind.h"

namespace memtrace {

// A driver, a pool or MPI has a table of the others, so something always points to them.
constexpr bool is_scanned(MemoryKind kind) {
  return kind == MemoryKind::heap || kind == MemoryKind::mapped || kind == MemoryKind::shared;
}

}  // namespace memtrace
