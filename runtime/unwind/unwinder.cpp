#include "runtime/unwind/unwinder.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>

#include "runtime/bind/got.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/unwind/frame_walk.h"

namespace memtrace::runtime::unwind {
namespace {

// libunwind tests an address by writing one byte from it to a pipe. A program may close that pipe and reuse the
// numbers for its own files, so libunwind gets no pipe, and its one-byte reads and writes are answered here.
int no_pipe(int* /*ends*/, int /*flags*/) { return 0; }

ssize_t read_unless_probe(int descriptor, void* buffer, std::size_t size) {
  errno = 0;  // libunwind retries for as long as errno is EINTR, even after success
  return size == 1 ? 1 : syscall(SYS_read, descriptor, buffer, size);
}

ssize_t write_unless_probe(int descriptor, const void* buffer, std::size_t size) {
  if (size != 1) return syscall(SYS_write, descriptor, buffer, size);
  // The kernel reads the set before it refuses the unknown `how`.
  const bool readable = syscall(SYS_rt_sigprocmask, -1, buffer, nullptr, 8) == -1 && errno == EINVAL;
  return readable ? 1 : -1;
}

long syscall_unless_probe(long number, long a, long b, long c, long d, long e) {
  if (number == SYS_write) return write_unless_probe(static_cast<int>(a), reinterpret_cast<void*>(b), c);
  return syscall(number, a, b, c, d, e);
}

// A fork may copy a lock that another thread holds. These locks hold the owner's pid, so a child can take them over.
int lock_across_fork(int* word) {
  const int self = getpid();
  while (__atomic_exchange_n(word, self, __ATOMIC_ACQUIRE) == self) sched_yield();
  return 0;
}

int unlock_across_fork(int* word) {
  __atomic_store_n(word, 0, __ATOMIC_RELEASE);
  return 0;
}

// Offers libunwind only the module that it is looking for, which spares the loader's lock.
// Its search state starts with the address, in every version.
int visit_wanted_module(int (*visit)(dl_phdr_info*, std::size_t, void*), void* search) {
  const LoadedModule module = module_at(*static_cast<std::uintptr_t*>(search));
  if (module.name == nullptr) return 0;
  dl_phdr_info info{};
  info.dlpi_addr = module.bias;
  info.dlpi_name = module.name;
  info.dlpi_phdr = module.segments.data();
  info.dlpi_phnum = module.segments.size();
  return visit(&info, sizeof info, search);
}

// These three keep libunwind's cache in an UnwindCache. If the program uses libunwind too, its calls pass through.
struct ThreadStorageIndex {
  std::uintptr_t module;
  std::uintptr_t offset;
};
extern "C" void* __tls_get_addr(ThreadStorageIndex* index);  // NOLINT(bugprone-reserved-identifier): the loader's

void* thread_storage_at(ThreadStorageIndex* index) {
  UnwindCache* cache = this_thread.unwinding_with;
  return cache == nullptr ? __tls_get_addr(index) : &cache->thread_storage[index->offset];
}

void (*destroy_cache)(void*);

int create_cache_key(pthread_key_t* key, void (*destructor)(void*)) {
  destroy_cache = destructor;
  return pthread_key_create(key, destructor);
}

int keep_cache(pthread_key_t key, void* handle) {
  if (this_thread.unwinding_with == nullptr) return pthread_setspecific(key, handle);
  this_thread.unwinding_with->handle = handle;
  return 0;
}

bool thread_storage_fits(const LoadedModule& module) {
  return std::ranges::none_of(module.segments, [](const auto& segment) {
    return segment.p_type == PT_TLS && (segment.p_filesz != 0 || segment.p_memsz > sizeof UnwindCache::thread_storage);
  });
}

}  // namespace

bool Unwinder::load() {
  if (backtrace_ != nullptr) return true;
  // Linked or global, it would replace the program's _Unwind_* functions and break its exceptions.
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return false;
  const auto backtrace = reinterpret_cast<decltype(backtrace_)>(dlsym(library, "unw_backtrace"));
  const auto set_caching =
      reinterpret_cast<int (*)(void*, int)>(dlsym(library, MEMTRACE_LIBUNWIND_PREFIX "set_caching_policy"));
  auto* const space = static_cast<void**>(dlsym(library, MEMTRACE_LIBUNWIND_PREFIX "local_addr_space"));
  if (backtrace == nullptr || set_caching == nullptr || space == nullptr) return false;

  const std::array<Redirect, 10> redirects{{
      {"pipe2", no_pipe},
      {"read", read_unless_probe},
      {"write", write_unless_probe},
      {"syscall", syscall_unless_probe},
      {"pthread_mutex_lock", lock_across_fork},
      {"pthread_mutex_unlock", unlock_across_fork},
      {"dl_iterate_phdr", visit_wanted_module},
      {"__tls_get_addr", thread_storage_at},
      {"pthread_key_create", create_cache_key},
      {"pthread_setspecific", keep_cache},
  }};
  const LoadedModule module = module_at(reinterpret_cast<void*>(backtrace));
  // Where its thread-local storage cannot be redirected, libunwind keeps a cache for each thread.
  const auto possible = std::span(redirects).first(redirects.size() - (machine::kLibrariesCallTlsGetAddr ? 0 : 3));
  if (!thread_storage_fits(module) || !redirect_imports(module, possible)) return false;

  // This is its slow cache, which is shared under a lock and goes stale after dlclose.
  constexpr int kCacheNone = 0;
  set_caching(*space, kCacheNone);
  can_walk_ = load_frame_walk(library);
  forget_failed_lookup();
  backtrace_ = backtrace;
  return true;
}

void Unwinder::renew(UnwindCache& cache) const {
  // The destructor puts the cache back a few times before it frees it, as it would over a thread's exit.
  while (cache.handle != nullptr && destroy_cache != nullptr) destroy_cache(std::exchange(cache.handle, nullptr));
  if (cache.memo != nullptr) cache.memo->clear();
  cache = {.thread_storage = {}, .handle = nullptr, .unloads = unloads_, .memo = cache.memo};
}

void Unwinder::count_miss(UnwindCache& cache, const RawStack& stack, const void* frame) {
  if (cache.memo == nullptr)
    cache.memo = static_cast<StackMemo*>(kernel::map_unforked(sizeof(StackMemo), MAP_PRIVATE | MAP_ANONYMOUS));
  if (cache.memo == nullptr) return;
  cache.memo->count_miss(frame, stack.addresses[0], [&](StackMemo::Entry& entry) {
    this_thread.unwinding_with = &cache;
    const bool is_learnt = learn_stack(frame, stack.addresses, entry);
    this_thread.unwinding_with = nullptr;
    return is_learnt;
  });
}

}  // namespace memtrace::runtime::unwind
