// The MPI library that the program has loaded, and what the runtime knows of it.
#pragma once

#include "runtime/layout/loaded_module.h"
#include "runtime/layout/mpi_libraries.h"

namespace memtrace::runtime {

struct LoadedMpi {
  LoadedModule module;                        // it has a null name if the program has no MPI
  void* handle = nullptr;                     // for dlsym
  const layout::MpiLibrary* known = nullptr;  // null for an MPI that has no shim

  // An executable that names a variable of the library holds the copy that is in use.
  [[nodiscard]] void* variable(const char* name) const;
  [[nodiscard]] bool is_initialized() const;
  [[nodiscard]] bool may_run_in_several_threads() const;
};

LoadedMpi find_mpi();

}  // namespace memtrace::runtime
