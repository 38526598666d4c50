// Finds the blocks that keep glibc's malloc from giving memory back. A chunk's header has the size of the free chunk
// below it, so each hole is charged to the live block that fences it from the top of the heap.
#pragma once

#include "runtime/ledger/ledger.h"

namespace memtrace::runtime {

[[gnu::visibility("hidden")]] extern bool heap_is_glibcs;

[[gnu::cold]] void measure_pins(Ledger& ledger);

// Call under the ledger's lock.
inline void measure_pins_if_asked(Ledger& ledger) {
  if (ledger.header().switches.pins_asked != ledger.header().pins_answered) [[unlikely]]
    measure_pins(ledger);
}

}  // namespace memtrace::runtime
