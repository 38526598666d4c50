// The shim for Open MPI. It links neither MPI nor PMIx, so it can only ever use the program's own copies.
#include <dlfcn.h>
#include <mpi.h>

#include "runtime/mpi/object_calls.h"
#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim.h"

namespace {

template <typename Function>
constexpr int kArguments = -1;
template <typename... Arguments>
constexpr int kArguments<int(Arguments...)> = sizeof...(Arguments);

#define MEMTRACE_CHECK(name, count, role) static_assert(kArguments<decltype(PMPI_##name)> == (count));
MEMTRACE_MPI_OBJECT_CALLS(MEMTRACE_CHECK)
static_assert(sizeof(MPI_Request) == sizeof(void*));

}  // namespace

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  void* world = context->world;
  const auto rank_of = reinterpret_cast<decltype(&PMPI_Comm_rank)>(dlsym(context->mpi_library, "PMPI_Comm_rank"));
  const auto size_of = reinterpret_cast<decltype(&PMPI_Comm_size)>(dlsym(context->mpi_library, "PMPI_Comm_size"));
  if (world == nullptr || rank_of == nullptr || size_of == nullptr) return;
  rank_of(static_cast<MPI_Comm>(world), &context->rank);
  size_of(static_cast<MPI_Comm>(world), &context->size);
  if (context->job_folder != nullptr) memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
