// Every symbol that the preloaded runtime puts in front of the program's libraries.
// dlopen is not among them: wrapped, it would search our RUNPATH instead of its caller's.

#include "runtime/hooks/heap_hooks.h"
#include "runtime/hooks/mapping_hooks.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/hooks/process_hooks.h"
#include "runtime/mpi/lifecycle.h"
#include "runtime/on_demand/on_demand_hooks.h"
#include "runtime/start/startup.h"

namespace runtime = memtrace::runtime;
namespace hooks = runtime::hooks;

#define CALLER __builtin_return_address(0)

[[gnu::constructor]] static void on_load() {
  runtime::resolve_next();
  runtime::start_at_load();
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
void* calloc(size_t count, size_t size) noexcept { return hooks::calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return hooks::realloc(block, size); }
void* reallocarray(void* block, size_t count, size_t size) noexcept { return hooks::reallocarray(block, count, size); }

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return hooks::posix_memalign(block, alignment, size, CALLER);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept { return hooks::aligned_alloc(alignment, size, CALLER); }
void* memalign(size_t alignment, size_t size) noexcept { return hooks::memalign(alignment, size, CALLER); }
void* valloc(size_t size) noexcept { return hooks::valloc(size, CALLER); }
void* pvalloc(size_t size) noexcept { return hooks::pvalloc(size, CALLER); }

// UCX and Open MPI patch whichever mmap and munmap dlsym finds, to learn when registered memory goes. If that were
// ours, they would miss libc's own calls, and transfer stale pages. Calls bind to these versions, but dlsym skips them.
asm(".symver versioned_mmap, mmap@" MEMTRACE_LIBC_VERSION);
asm(".symver versioned_mmap64, mmap64@" MEMTRACE_LIBC_VERSION);
asm(".symver versioned_munmap, munmap@" MEMTRACE_LIBC_VERSION);
asm(".symver versioned_mremap, mremap@" MEMTRACE_LIBC_VERSION);

void* versioned_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  return hooks::mmap(address, size, protection, flags, file, offset, CALLER);
}
[[gnu::alias("versioned_mmap")]] void* versioned_mmap64(void*, size_t, int, int, int, off64_t);
int versioned_munmap(void* address, size_t size) { return hooks::munmap(address, size); }

void* versioned_mremap(void* address, size_t size, size_t new_size, int flags, void* target) {
  return hooks::mremap(address, size, new_size, flags, target, CALLER);
}

int dlclose(void* handle) noexcept { return hooks::dlclose(handle); }
void _exit(int status) { hooks::exit_at_once(status); }

// A program that is built with VTune's ITT calls finds these, in the library that INTEL_LIBITTNOTIFY64 names.
// NOLINTBEGIN(bugprone-reserved-identifier)
void __itt_pause() { runtime::set_paused(true); }
void __itt_resume() { runtime::set_paused(false); }
void __itt_detach() { runtime::set_paused(true); }
// NOLINTEND(bugprone-reserved-identifier)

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

int MPI_Init(int* argc, char*** argv) { return hooks::mpi_init(__func__, CALLER, argc, argv); }
int PMPI_Init(int* argc, char*** argv) { return hooks::mpi_init(__func__, CALLER, argc, argv); }
int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return hooks::mpi_init_thread(__func__, CALLER, argc, argv, required, provided);
}
int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return hooks::mpi_init_thread(__func__, CALLER, argc, argv, required, provided);
}
int MPI_Finalize() { return hooks::mpi_finalize(__func__, CALLER); }
int PMPI_Finalize() { return hooks::mpi_finalize(__func__, CALLER); }

}  // extern "C"
#pragma GCC visibility pop
