// Finds the module that holds an address.
#pragma once

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

// Call once, outside any hook. From then on `module_at` takes no lock, where glibc allows it (2.35 and later).
// The loader's lock is a hazard inside malloc: its holder may be waiting for the thread that allocates.
void prepare_module_lookup();

// Keeps our failed dlsym from the program's next dlerror. Never call dlerror itself: it translates its message under
// the locale's lock, which a thread holds if it has come here from an allocation in newlocale.
void forget_failed_lookup();

// The result has a null name if no module holds the address.
LoadedModule module_at(std::uintptr_t address);

inline LoadedModule module_at(const void* address) { return module_at(reinterpret_cast<std::uintptr_t>(address)); }

}  // namespace memtrace::runtime
