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

// Those of the MPI-5 standard ABI.
inline constexpr Handles kStandardHandles{.least_owned = 4096};

struct MpiLibrary {
  const char* marker_symbol;     // of the rows from here on, only this MPI has it
  bool is_told_by_file = false;  // and by `files`, since its maker's other library has that symbol too
  const char* shim;
  Handles handles;
  Words files;                 // how the name of the library that programs link begins
  Words own_modules{};         // the same for the rest of its core; not its bindings
  std::int64_t communicators;  // that a rank may hold, or 0 if that is unknown
};

constexpr MpiLibrary on_standard_abi(const char* marker_symbol, std::int64_t communicators) {
  return {marker_symbol,    true,         "libmemtrace-standard.so", kStandardHandles, "libmpi_abi.so",
          "libmpi.so mca_", communicators};
}

// The first that fits a loaded MPI is its row.
inline constexpr std::array kMpiLibraries{
    on_standard_abi("I_MPI_Check_image_status", 32'768),
    on_standard_abi("MPIR_Err_create_code", 2'048),
    on_standard_abi("PMPI_Comm_rank", 0),
    // Intel's, whose file is named as MPICH's.
    MpiLibrary{.marker_symbol = "I_MPI_Check_image_status",
               .shim = "libmemtrace-mpich.so",
               .handles = kMpichHandles,
               .files = "",
               .own_modules = "libmpi.so",
               .communicators = 32'768},
    // MPICH and MVAPICH, and Cray's for each compiler.
    MpiLibrary{.marker_symbol = "MPIR_Dup_fn",
               .shim = "libmemtrace-mpich.so",
               .handles = kMpichHandles,
               .files = "libmpich.so libmpi.so.12 libmpi.so.0 libmpi_gnu libmpi_cray libmpi_intel libmpi_nvidia "
                        "libmpi_aocc libmpi_amd",
               .own_modules = "libmpi.so",
               .communicators = 2'048},
    // Open MPI. Its usual messaging layer has 16 bits for a communicator. Others have fewer.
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
