// Follows MPI's objects from the call that makes each to the call that ends it, and obeys MPI_Pcontrol.
// The wrappers take the place of the library's own functions, so Fortran's bindings and other PMPI tools reach them
// too.
#pragma once

#include "runtime/mpi/library.h"

namespace memtrace::runtime {

// With `finalize`, also notes MPI_Session_init and MPI_Finalize, for a runtime that does not export them.
void wrap_mpi(const LoadedMpi& mpi, bool finalize);
void unwrap_mpi();

// After `function`, MPI_Session_init, has put a handle in `session`.
void note_session(void* function, void* session, void* caller);

}  // namespace memtrace::runtime
