// The shim for Open MPI. It links neither MPI nor PMIx, so it can only ever use the program's own copies.
#include <dlfcn.h>
#include <mpi.h>

#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim.h"

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  // An executable that names MPI_COMM_WORLD holds the copy that is in use.
  void* world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
  if (world == nullptr) world = dlsym(context->mpi_library, "ompi_mpi_comm_world");
  const auto rank_of = reinterpret_cast<decltype(&PMPI_Comm_rank)>(dlsym(context->mpi_library, "PMPI_Comm_rank"));
  const auto size_of = reinterpret_cast<decltype(&PMPI_Comm_size)>(dlsym(context->mpi_library, "PMPI_Comm_size"));
  if (world == nullptr || rank_of == nullptr || size_of == nullptr) return;
  rank_of(static_cast<MPI_Comm>(world), &context->rank);
  size_of(static_cast<MPI_Comm>(world), &context->size);
  if (context->job_folder != nullptr) memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
