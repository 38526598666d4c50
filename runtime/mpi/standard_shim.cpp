// The shim for the MPI-5 standard ABI. That is fixed by the standard, so it needs no mpi.h.
#include <dlfcn.h>

#include "runtime/mpi/pmix_rendezvous.h"
#include "runtime/mpi/shim.h"

void memtrace_mpi_initialized(memtrace::shim::Context* context) {
  const auto ask_world = [context](const char* name, int* answer) {
    constexpr std::uintptr_t kWorld = 0x101;
    const auto ask = reinterpret_cast<int (*)(std::uintptr_t, int*)>(dlsym(context->mpi_library, name));
    return ask != nullptr && ask(kWorld, answer) == 0;
  };
  if (ask_world("PMPI_Comm_rank", &context->rank) && ask_world("PMPI_Comm_size", &context->size) &&
      context->job_folder != nullptr)
    memtrace::shim::share_rendezvous(context->job_folder, context->rank);
}
