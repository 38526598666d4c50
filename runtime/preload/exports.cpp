// Every symbol that the preloaded runtime puts in front of the program's libraries.

#include "runtime/frameworks/itt.h"
#include "runtime/frameworks/tool_variables.h"
#include "runtime/hooks/heap_hooks.h"
#include "runtime/hooks/mapping_hooks.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/hooks/process_hooks.h"
#include "runtime/hooks/signal_hooks.h"
#include "runtime/hooks/thread_hooks.h"
#include "runtime/mpi/lifecycle.h"
#include "runtime/on_demand/on_demand_hooks.h"
#include "runtime/start/engine_start.h"
#include "runtime/start/startup.h"

namespace runtime = memtrace::runtime;
namespace hooks = runtime::hooks;
using runtime::next;

// An allocator may read a variable while dlsym is not yet safe to call.
static constinit decltype(&secure_getenv) next_getenv = secure_getenv;

[[gnu::constructor]] static void on_load(int count, char** arguments) {
  runtime::resolve_next();
  next_getenv = reinterpret_cast<decltype(next_getenv)>(dlsym(RTLD_NEXT, "getenv"));
  runtime::start_at_load();
  runtime::restart_if_engine(count, arguments);
  runtime::prepare_on_demand_hooks();
}

#pragma GCC visibility push(default)
extern "C" {

// Tells a second copy of the runtime that it is one.
extern const char memtrace_runtime = 1;

// AddressSanitizer refuses to start unless it is the first library. It works as well behind us.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }  // NOLINT(bugprone-reserved-identifier)

[[gnu::hot, gnu::aligned(64)]] void* malloc(size_t size) noexcept { return hooks::malloc(size); }
[[gnu::hot, gnu::aligned(64)]] void free(void* block) noexcept { hooks::free(block); }

// UCX and Open MPI patch whichever mmap and munmap dlsym finds, to learn when registered memory goes. If that were
// ours, they would miss libc's own calls, and transfer stale pages. Calls bind to these versions, but dlsym skips them.
// NOLINTBEGIN(bugprone-macro-parentheses): they declare functions
#define MEMTRACE_NAME_mapping(name, Result, parameters) asm(".symver hook_" #name ", " #name "@" MEMTRACE_LIBC_VERSION);
#define MEMTRACE_NAME_heap(name, Result, parameters) Result hook_##name parameters asm(#name);
#define MEMTRACE_NAME_process MEMTRACE_NAME_heap
#define MEMTRACE_NAME_signals MEMTRACE_NAME_heap
#define MEMTRACE_EXPORT(name, group, Result, parameters, body) \
  MEMTRACE_NAME_##group(name, Result, parameters) Result hook_##name parameters { return hooks::body; }
// NOLINTEND(bugprone-macro-parentheses)
MEMTRACE_HOOKS(MEMTRACE_EXPORT)

// A program that is built with VTune's ITT calls finds these, in the library that INTEL_LIBITTNOTIFY64 names.
// NOLINTBEGIN(bugprone-reserved-identifier)
void __itt_pause() { runtime::set_paused(true); }
void __itt_resume() { runtime::set_paused(false); }
void __itt_detach() { runtime::set_paused(true); }
void __itt_api_init(void* global, int /*groups*/) { runtime::frameworks::serve_itt(global); }
// NOLINTEND(bugprone-reserved-identifier)

char* getenv(const char* name) noexcept {
  return const_cast<char*>(runtime::frameworks::answer_to(name, next_getenv(name)));
}
void* memtrace_tool_function(const char* name) { return runtime::frameworks::tool_function(name); }

// A function may be passed more arguments than it takes, so one shape serves every form of each operator.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define MEMTRACE_EXPORT_NEW(symbol, aligned)                                                  \
  void* symbol(size_t size, size_t second, size_t third) {                                    \
    return hooks::operator_new(runtime::next_operators.symbol, aligned, size, second, third); \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define MEMTRACE_EXPORT_DELETE(symbol)                                            \
  void symbol(void* block, size_t second, size_t third) {                         \
    hooks::operator_delete(runtime::next_operators.symbol, block, second, third); \
  }
MEMTRACE_NEW_OPERATORS(MEMTRACE_EXPORT_NEW)
MEMTRACE_DELETE_OPERATORS(MEMTRACE_EXPORT_DELETE)

int MPI_Init(int* argc, char*** argv) { return hooks::mpi_init(__func__, MEMTRACE_CALLER, argc, argv); }
int PMPI_Init(int* argc, char*** argv) { return hooks::mpi_init(__func__, MEMTRACE_CALLER, argc, argv); }
int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return hooks::mpi_init_thread(__func__, MEMTRACE_CALLER, argc, argv, required, provided);
}
int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return hooks::mpi_init_thread(__func__, MEMTRACE_CALLER, argc, argv, required, provided);
}
int MPI_Session_init(std::uintptr_t info, std::uintptr_t handler, void* session) {
  return hooks::mpi_session_init(__func__, MEMTRACE_CALLER, info, handler, session);
}
int PMPI_Session_init(std::uintptr_t info, std::uintptr_t handler, void* session) {
  return hooks::mpi_session_init(__func__, MEMTRACE_CALLER, info, handler, session);
}
int MPI_Finalize() { return hooks::mpi_finalize(__func__, MEMTRACE_CALLER); }
int PMPI_Finalize() { return hooks::mpi_finalize(__func__, MEMTRACE_CALLER); }

}  // extern "C"
#pragma GCC visibility pop
