// Puts a hook in front of a function for the whole process, while it runs, and takes it away again.
// Calls that are bound already change in their module's GOT. Those that bind later, lazily or in a library that is not
// yet loaded, find the hook in the defining module's own symbol table. Never call these inside an allocation.
#pragma once

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

// The first in the loader's order. It has a null name if there is none.
LoadedModule first_to_define(const char* function);

// Null if the module does not define it. Unlike dlsym, never an executable's stub for a function elsewhere.
void* definition_in(const LoadedModule& module, const char* function);

// Null if no library defines it.
template <typename Function>
void look_up(Function*& function, const char* name) {
  const LoadedModule module = first_to_define(name);
  function = module.name == nullptr ? nullptr : reinterpret_cast<Function*>(definition_in(module, name));
}

struct Swap {
  void* from;
  void* to;
};

// For lookups from now on.
void redefine(const LoadedModule& module, const char* function, Swap swap);

// In every module but the loader and this one.
void rebind_imports(std::span<const Swap> swaps);

}  // namespace memtrace::runtime
