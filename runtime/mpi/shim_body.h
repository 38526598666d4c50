// What every shim does, compiled against the mpi.h of its own MPI.
// A shim links neither MPI nor PMIx, so it can only ever use the program's own copies.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include "runtime/mpi/object_calls.h"
#include "runtime/mpi/shim.h"

namespace memtrace::shim {

template <typename Function>
inline constexpr int kArguments = -1;
template <typename... Arguments>
inline constexpr int kArguments<int(Arguments...)> = sizeof...(Arguments);

#define MEMTRACE_CHECK(name, count, role) static_assert(kArguments<decltype(PMPI_##name)> == (count));
MEMTRACE_MPI_OBJECT_CALLS(MEMTRACE_CHECK)
#if MPI_VERSION >= 4
MEMTRACE_MPI_4_OBJECT_CALLS(MEMTRACE_CHECK)
#endif
#undef MEMTRACE_CHECK

inline bool find_rank(Context& context, MPI_Comm world) {
  const auto rank_of = reinterpret_cast<decltype(&PMPI_Comm_rank)>(dlsym(context.mpi_library, "PMPI_Comm_rank"));
  const auto size_of = reinterpret_cast<decltype(&PMPI_Comm_size)>(dlsym(context.mpi_library, "PMPI_Comm_size"));
  return rank_of != nullptr && size_of != nullptr && rank_of(world, &context.rank) == MPI_SUCCESS &&
         size_of(world, &context.size) == MPI_SUCCESS;
}

}  // namespace memtrace::shim
