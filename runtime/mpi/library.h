// The MPI library that the program has loaded, and what the runtime knows of it.
#pragma once

#include <array>

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

struct MpiLibrary {
  const char* telltale;  // a symbol that only this MPI has
  const char* shim;
  std::array<const char*, 4> predefined;   // handles that calls return, but that nobody owns
  std::array<const char*, 2> own_modules;  // how the file names of its core begin; not those of its bindings
};

// Its handles are pointers.
inline constexpr MpiLibrary kOpenMpi{
    "ompi_mpi_comm_world",
    "libmemtrace-openmpi.so",
    {"ompi_mpi_comm_null", "ompi_mpi_group_empty", "ompi_request_empty", "ompi_request_null"},
    {"libmpi.so", "mca_"}};

struct LoadedMpi {
  LoadedModule module;                // it has a null name if the program has no MPI
  void* handle = nullptr;             // for dlsym
  const MpiLibrary* known = nullptr;  // null for an MPI that has no shim

  // An executable that names a variable of the library holds the copy that is in use.
  [[nodiscard]] void* variable(const char* name) const;
  [[nodiscard]] bool is_initialized() const;
};

LoadedMpi find_mpi();

}  // namespace memtrace::runtime
