// Every symbol that the preloaded runtime puts in front of the program's libraries.
// dlopen is not among them: wrapped, it would search our RUNPATH instead of its caller's.
#include <cstdarg>

#include "runtime/hooks/heap_hooks.h"
#include "runtime/hooks/mapping_hooks.h"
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

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return hooks::mmap(address, size, protection, flags, file, offset, CALLER);
}
[[gnu::alias("mmap")]] void* mmap64(void* address, size_t size, int protection, int flags, int file,
                                    off64_t offset) noexcept;
int munmap(void* address, size_t size) noexcept { return hooks::munmap(address, size); }

void* mremap(void* address, size_t size, size_t new_size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return hooks::mremap(address, size, new_size, flags, target, CALLER);
}

int dlclose(void* handle) noexcept {
  runtime::resolve_next();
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
