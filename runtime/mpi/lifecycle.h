// The PMPI calls that begin and end MPI. Their signatures are the same in every MPI, so they need no shim.
// `name` is the symbol that was called: Fortran bindings and other tools call the PMPI_ one directly.
#pragma once

#include <cstdint>

namespace memtrace::runtime::hooks {

int mpi_init(const char* name, void* caller, int* argc, char*** argv);
int mpi_init_thread(const char* name, void* caller, int* argc, char*** argv, int required, int* provided);
int mpi_finalize(const char* name, void* caller);
int mpi_session_init(const char* name, void* caller, std::uintptr_t info, std::uintptr_t handler, void* session);

// For a caller that has found the real function.
int session_init_through(void* function, void* caller, std::uintptr_t info, std::uintptr_t handler, void* session);
int finalize_through(void* function, void* caller);

}  // namespace memtrace::runtime::hooks
