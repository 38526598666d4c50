// The MPI library that the program has loaded, and what the runtime knows of it.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

struct MpiLibrary {
  const char* telltale;  // a symbol that only this MPI has
  const char* shim;
  bool has_integer_handles;                // but for files. Otherwise they are pointers
  std::array<const char*, 4> predefined;   // handles that calls return, but that nobody owns
  std::array<const char*, 2> own_modules;  // how the file names of its core begin; not those of its bindings
};

inline constexpr std::array kMpiLibraries{
    MpiLibrary{"ompi_mpi_comm_world",
               "libmemtrace-openmpi.so",
               false,
               {"ompi_mpi_comm_null", "ompi_mpi_group_empty", "ompi_request_empty", "ompi_request_null"},
               {"libmpi.so", "mca_"}},
    MpiLibrary{"MPIR_Dup_fn", "libmemtrace-mpich.so", true, {}, {"libmpich.so", "libmpi.so"}},
};

// MPICH's null and built-in handles have a clear top bit.
constexpr bool is_owned_integer_handle(std::uint32_t handle) { return handle >> 31 != 0; }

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
