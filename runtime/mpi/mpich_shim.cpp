// The shim for MPICH, and for the MPIs that share its ABI.
#include "runtime/layout/mpi_libraries.h"
#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim_body.h"

static_assert(sizeof(MPI_Request) == sizeof(std::uint32_t) && sizeof(MPI_File) == sizeof(void*));
static_assert(std::max<std::uint32_t>({MPI_COMM_NULL, MPI_GROUP_EMPTY, MPI_REQUEST_NULL}) <
              memtrace::layout::kMpichHandles.least_owned);

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  if (memtrace::shim::find_rank(*context, MPI_COMM_WORLD) && context->job_folder != nullptr)
    memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
