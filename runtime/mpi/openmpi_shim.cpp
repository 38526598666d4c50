// The shim for Open MPI.
#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim_body.h"

static_assert(sizeof(MPI_Request) == sizeof(void*));

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  if (memtrace::shim::find_rank(*context, static_cast<MPI_Comm>(context->world)) && context->job_folder != nullptr)
    memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
