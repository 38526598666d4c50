// Changes what one module exports.
#pragma once

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

// From now on, the loader does not find the module's symbols that start with `prefix`.
void withdraw_exports(const LoadedModule& module, const char* prefix);

}  // namespace memtrace::runtime
