#include "runtime/mpi/library.h"

#include <dlfcn.h>

#include <cstring>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"

namespace memtrace::runtime {
namespace {

bool says_yes(const LoadedModule& module, const char* function) {
  const auto ask = reinterpret_cast<int (*)(int*)>(definition_in(module, function));
  int answer = 0;
  return ask != nullptr && ask(&answer) == 0 && answer != 0;
}

}  // namespace

void* LoadedMpi::variable(const char* name) const {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) found = dlsym(handle, name);
  forget_failed_lookup();
  return found;
}

bool LoadedMpi::is_initialized() const { return says_yes(module, "PMPI_Initialized"); }

bool LoadedMpi::may_run_in_several_threads() const {
  constexpr int kThreadMultiple = 3;  // or more, in any MPI
  const auto ask = reinterpret_cast<int (*)(int*)>(definition_in(module, "PMPI_Query_thread"));
  int level = 0;
  // It may be asked only between MPI_Init and MPI_Finalize.
  if (ask == nullptr || !is_initialized() || says_yes(module, "PMPI_Finalized")) return true;
  return ask(&level) != 0 || level >= kThreadMultiple;
}

LoadedMpi find_mpi() {
  LoadedMpi mpi{.module = first_to_define("PMPI_Comm_rank")};
  if (mpi.module.name == nullptr) return mpi;
  // The handle is never closed: MPI cannot be unloaded anyway.
  mpi.handle = dlopen(mpi.module.name, RTLD_LAZY | RTLD_NOLOAD);
  for (const layout::MpiLibrary& library : layout::kMpiLibraries) {
    if (library.is_told_by_file && !library.files.has_start_of(basename(mpi.module.name))) continue;
    if (mpi.handle != nullptr && mpi.known == nullptr && mpi.variable(library.marker_symbol) != nullptr)
      mpi.known = &library;
  }
  return mpi;
}

}  // namespace memtrace::runtime
