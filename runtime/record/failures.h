// Records an allocation that was refused, with the state of the process at that moment: it may be about to die of it.
#pragma once

#include <cstddef>

#include "runtime/layout/ledger_layout.h"

namespace memtrace::runtime {

// Also during a pause. `error` is an errno value, or a driver's own. If `function` is given, the stack begins inside
// that.
[[gnu::cold]] void record_failure(MemoryKind kind, const char* call, std::size_t size, int error, void* caller,
                                  void* function = nullptr, const layout::DeviceState& device = {});

// In the handler of the fault, which may have interrupted our own work. `place` is as a return address would be.
[[gnu::cold]] void record_overflow(const char* which, std::size_t depth, std::size_t limit, void* place);

// Whether the kernel may refuse even a small allocation, as it does under a limit or without overcommit.
bool memory_is_limited();

}  // namespace memtrace::runtime
