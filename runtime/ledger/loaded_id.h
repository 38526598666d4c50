// The id of a module of this process, read without leaving its pages resident.
#pragma once

#include "runtime/layout/ledger_layout.h"
#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

// The module must have a frame on the thread's stack.
layout::ModuleId id_of(const LoadedModule& module);

}  // namespace memtrace::runtime
