// The MPIs whose objects are followed, and how each is told from the others.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/layout/words.h"

namespace memtrace::layout {

// What a handle is, and which of those that calls return are the program's to free.
struct Handles {
  bool are_integers = false;                // but for files. Otherwise they are pointers
  std::uintptr_t least_owned = 1;           // those below are null or built in
  std::array<const char*, 4> predefined{};  // exported objects that nobody owns either
};

inline constexpr Handles kMpichHandles{.are_integers = true, .least_owned = 1U << 31};

struct MpiLibrary {
  const char* marker_symbol;  // only this MPI has it
  const char* shim;
  Handles handles;
  Words files;                 // how the name of the library that programs link begins
  Words own_modules{};         // the same for the rest of its core; not its bindings
  std::int64_t communicators;  // that a rank may hold
};

inline constexpr std::array kMpiLibraries{
    MpiLibrary{.marker_symbol = "MPIR_Dup_fn",
               .shim = "libmemtrace-mpich.so",
               .handles = kMpichHandles,
               .files = "libmpich.so libmpi.so.12",
               .own_modules = "libmpi.so",
               .communicators = 2'048},
    // Its usual messaging layer has 16 bits for a communicator. Others have fewer.
    MpiLibrary{.marker_symbol = "ompi_mpi_comm_world",
               .shim = "libmemtrace-openmpi.so",
               .handles = {.predefined = {"ompi_mpi_comm_null", "ompi_mpi_group_empty", "ompi_request_empty",
                                          "ompi_request_null"}},
               .files = "libmpi.so",
               .own_modules = "mca_",
               .communicators = 65'535},
};

// The first row that a library of this file name may belong to, or null.
constexpr const MpiLibrary* mpi_of_file(std::string_view name) {
  for (const MpiLibrary& library : kMpiLibraries) {
    if (library.files.has_start_of(name)) return &library;
  }
  return nullptr;
}

}  // namespace memtrace::layout
