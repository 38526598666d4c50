#include "runtime/mpi/library.h"

#include <dlfcn.h>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"

namespace memtrace::runtime {

void* LoadedMpi::variable(const char* name) const {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) found = dlsym(handle, name);
  forget_failed_lookup();
  return found;
}

bool LoadedMpi::is_initialized() const {
  const auto ask = reinterpret_cast<int (*)(int*)>(definition_in(module, "PMPI_Initialized"));
  int answer = 0;
  return ask != nullptr && ask(&answer) == 0 && answer != 0;
}

LoadedMpi find_mpi() {
  LoadedMpi mpi{.module = first_to_define("PMPI_Comm_rank")};
  if (mpi.module.name == nullptr) return mpi;
  // The handle is never closed: MPI cannot be unloaded anyway.
  mpi.handle = dlopen(mpi.module.name, RTLD_LAZY | RTLD_NOLOAD);
  for (const layout::MpiLibrary& library : layout::kMpiLibraries) {
    if (mpi.handle != nullptr && mpi.known == nullptr && mpi.variable(library.marker_symbol) != nullptr)
      mpi.known = &library;
  }
  return mpi;
}

}  // namespace memtrace::runtime
