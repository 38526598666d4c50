// The shim for MPICH, and for the MPIs that share its ABI.
#include "runtime/mpi/library.h"
#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim_body.h"

using memtrace::runtime::is_owned_integer_handle;
static_assert(sizeof(MPI_Request) == sizeof(std::uint32_t) && sizeof(MPI_File) == sizeof(void*));
static_assert(!is_owned_integer_handle(MPI_COMM_NULL) && !is_owned_integer_handle(MPI_GROUP_EMPTY) &&
              !is_owned_integer_handle(MPI_REQUEST_NULL));

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  if (memtrace::shim::find_rank(*context, MPI_COMM_WORLD) && context->job_folder != nullptr)
    memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
