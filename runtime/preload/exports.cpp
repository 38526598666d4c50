// Every symbol that the preloaded runtime puts in front of the program's libraries.
// dlopen is not among them: wrapped, it would search our RUNPATH instead of its caller's.
#include <cstdarg>

#include "runtime/hooks/heap_hooks.h"
#include "runtime/hooks/mapping_hooks.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/mpi/lifecycle.h"
#include "runtime/start/startup.h"

namespace runtime = memtrace::runtime;
namespace hooks = runtime::hooks;

#define CALLER __builtin_return_address(0)

[[gnu::constructor]] static void on_load() {
  runtime::resolve_next();
  runtime::start_at_load();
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

void* reallocarray(void* block, size_t count, size_t size) noexcept {
  size_t bytes = 0;
  if (!__builtin_mul_overflow(count, size, &bytes)) return hooks::realloc(block, bytes);
  errno = ENOMEM;
  return nullptr;
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return hooks::posix_memalign(block, alignment, size, CALLER);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept { return hooks::aligned_alloc(alignment, size, CALLER); }
void* memalign(size_t alignment, size_t size) noexcept { return hooks::memalign(alignment, size, CALLER); }
void* valloc(size_t size) noexcept { return hooks::valloc(size, CALLER); }
void* pvalloc(size_t size) noexcept { return hooks::pvalloc(size, CALLER); }

// UCX and Open MPI patch whichever mmap and munmap dlsym finds, to learn when registered memory goes. If that were
// ours, they would miss libc's own calls, and transfer stale pages. Calls bind to these versions, but dlsym skips them.
asm(".symver versioned_mmap, mmap@GLIBC_2.2.5");
asm(".symver versioned_mmap64, mmap64@GLIBC_2.2.5");
asm(".symver versioned_munmap, munmap@GLIBC_2.2.5");
asm(".symver versioned_mremap, mremap@GLIBC_2.2.5");

void* versioned_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  return hooks::mmap(address, size, protection, flags, file, offset, CALLER);
}
[[gnu::alias("versioned_mmap")]] void* versioned_mmap64(void*, size_t, int, int, int, off64_t);
int versioned_munmap(void* address, size_t size) { return hooks::munmap(address, size); }

void* versioned_mremap(void* address, size_t size, size_t new_size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return hooks::mremap(address, size, new_size, flags, target, CALLER);
}

int dlclose(void* handle) noexcept {
  runtime::resolve_next();
  runtime::record_module_unload();  // before as well, as another thread may load into the gap at once
  const int result = runtime::next.dlclose(handle);
  runtime::record_module_unload();
  return result;
}

void _exit(int status) {
  runtime::resolve_next();
  runtime::note_exit(status);
  runtime::next._exit(status);
  __builtin_unreachable();
}

// On x86-64 a function may be passed more arguments than it takes, so one shape serves every form of each operator.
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
