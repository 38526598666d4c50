#include "runtime/mpi/lifecycle.h"

#include <dlfcn.h>

#include <atomic>
#include <climits>
#include <cstdio>

#include "runtime/bind/loaded_modules.h"
#include "runtime/mpi/shim.h"
#include "runtime/mpi/wrappers.h"
#include "runtime/record/recorder.h"
#include "runtime/start/agent_start.h"
#include "runtime/start/scan_wait.h"
#include "runtime/start/startup.h"

namespace memtrace::runtime::hooks {
namespace {

using layout::MpiMoment;

constexpr int kNoMpi = 16;  // MPI_ERR_OTHER, for a program that found our symbol and has no MPI

// Another tool's MPI_Init calls our PMPI_Init, and only the outer call counts.
bool inside_mpi_call = false;

bool is_ours(void* function) { return module_at(function).name == module_at(&inside_mpi_call).name; }

// The handle is never closed: MPI cannot be unloaded anyway.
void* handle_of(const char* module) { return module == nullptr ? nullptr : dlopen(module, RTLD_LAZY | RTLD_NOLOAD); }

void* find_through(const char* module, const char* name) {
  void* handle = handle_of(module);
  void* function = handle == nullptr ? nullptr : dlsym(handle, name);
  return function == nullptr || is_ours(function) ? nullptr : function;
}

// Python loads MPI late and locally, where RTLD_NEXT does not look.
void* find_real(const char* name, void* caller) {
  const OwnWork own_work;
  if (void* function = dlsym(RTLD_NEXT, name)) return function;
  forget_failed_lookup();
  if (void* function = find_through(module_at(caller).name, name)) return function;
  // After a tail call, the caller is not the module that links MPI.
  for (const link_map* map = static_cast<link_map*>(dlopen(nullptr, RTLD_LAZY)); map != nullptr; map = map->l_next) {
    if (void* function = find_through(map->l_name, name)) return function;
  }
  return nullptr;
}

void note(MpiMoment moment) {
  if (layout::Header* header = ledger_header()) header->mpi_ns[static_cast<std::size_t>(moment)] = kernel::clock_ns();
}

void call_shim(const LoadedMpi& mpi) {
  layout::Header* header = ledger_header();
  std::array<char, PATH_MAX> path{};
  if (header == nullptr || mpi.known == nullptr || !installed_path(mpi.known->shim, path)) return;
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, shim::kEntryPoint);
  forget_failed_lookup();
  if (entry == nullptr) return;
  std::snprintf(path.data(), path.size(), "%s/..", rank_folder());
  shim::Context context{mpi.handle, mpi.variable(mpi.known->marker_symbol),
                        rank_settings().spans_nodes != 0 ? path.data() : nullptr, 0, 0};
  reinterpret_cast<decltype(&memtrace_mpi_initialized)>(entry)(&context);
  header->mpi_rank = context.rank;
  __atomic_store_n(&header->mpi_size, context.size, __ATOMIC_RELEASE);
}

// A dormant runtime wraps the calls too, since it could not do so safely when it is woken.
void meet_mpi() {
  if (!is_first_copy()) return;
  const OwnWork own_work;
  const LoadedMpi mpi = find_mpi();
  call_shim(mpi);
  wrap_mpi(mpi, false);
}

template <typename... Arguments>
int call_real(MpiMoment called, void* function, void* caller, Arguments... arguments) {
  if (function == nullptr) return kNoMpi;
  const auto real = reinterpret_cast<int (*)(Arguments...)>(function);
  if (inside_mpi_call) return real(arguments...);

  const bool initializing = called == MpiMoment::init_called;
  if (initializing) start_at_mpi_init();
  // Unfolded, an empty MPI program has thousands of stacks that no user can act on.
  const SingleCharge charge(function, caller);
  note(called);
  if (!initializing) wait_for_scan();
  inside_mpi_call = true;
  const int result = real(arguments...);
  inside_mpi_call = false;
  if (result != 0) return result;
  if (initializing) meet_mpi();
  note(initializing ? MpiMoment::init_returned : MpiMoment::finalize_returned);
  return result;
}

}  // namespace

int mpi_init(const char* name, void* caller, int* argc, char*** argv) {
  return call_real(MpiMoment::init_called, find_real(name, caller), caller, argc, argv);
}

int mpi_init_thread(const char* name, void* caller, int* argc, char*** argv, int required, int* provided) {
  return call_real(MpiMoment::init_called, find_real(name, caller), caller, argc, argv, required, provided);
}

int mpi_finalize(const char* name, void* caller) {
  return call_real(MpiMoment::finalize_called, find_real(name, caller), caller);
}

int mpi_session_init(const char* name, void* caller, std::uintptr_t info, std::uintptr_t handler, void* session) {
  return session_init_through(find_real(name, caller), caller, info, handler, session);
}

// There is no world to ask for the rank, and no one moment at which MPI begins.
int session_init_through(void* function, void* caller, std::uintptr_t info, std::uintptr_t handler, void* session) {
  if (function == nullptr) return kNoMpi;
  const auto real = reinterpret_cast<int (*)(std::uintptr_t, std::uintptr_t, void*)>(function);
  // One thread at a time, since any may start a session.
  static std::atomic<bool> is_starting;
  const auto alone = [](auto work) {
    if (is_starting.exchange(true)) return;
    work();
    is_starting = false;
  };
  if (this_thread.charge_to != nullptr) return real(info, handler, session);  // from MPI_Init, or from another tool
  alone(start_at_mpi_init);
  const SingleCharge charge(function, caller);
  const int result = real(info, handler, session);
  if (result != 0 || !is_first_copy()) return result;
  alone([] {
    const OwnWork own_work;
    wrap_mpi(find_mpi(), false);
  });
  note_session(function, session, caller);
  return result;
}

int finalize_through(void* function, void* caller) { return call_real(MpiMoment::finalize_called, function, caller); }

}  // namespace memtrace::runtime::hooks
