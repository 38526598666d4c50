#include "runtime/hooks/next.h"

#include <cstring>

#include "runtime/bind/glibc.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/record/pins.h"
#include "runtime/record/recorder.h"

namespace memtrace::runtime {
namespace {

constexpr std::size_t kAlignment = 16;
alignas(kAlignment) std::array<char, 16384> early_memory;
std::size_t early_used = 0;

enum class Lookup { not_begun, under_way, done };
Lookup lookup = Lookup::not_begun;
LoadedModule allocator;
LoadedModule runtime;

void free_before_lookup(void* block) noexcept {
  if (resolve_next()) next.free(block);
}

// An allocator may map memory while it sets itself up, and dlsym could then reenter it.
void* mmap_before_lookup(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}

int munmap_before_lookup(void* address, size_t size) noexcept {
  return static_cast<int>(syscall(SYS_munmap, address, size));
}

void* mremap_before_lookup(void* address, size_t size, size_t new_size, int flags, void* target) noexcept {
  return reinterpret_cast<void*>(syscall(SYS_mremap, address, size, new_size, flags, target));
}

int mprotect_before_lookup(void* address, size_t size, int protection) noexcept {
  return static_cast<int>(syscall(SYS_mprotect, address, size, protection));
}

constexpr NextFunctions before_lookup() {
  NextFunctions functions{};
  functions.free = free_before_lookup;
  functions.mmap = mmap_before_lookup;
  functions.munmap = munmap_before_lookup;
  functions.mremap = mremap_before_lookup;
  functions.mprotect = mprotect_before_lookup;
  return functions;
}

}  // namespace

constinit NextFunctions next = before_lookup();
constinit FastFunctions fast{};

void adopt_next(const NextFunctions& functions) {
  next = functions;
  fast = {next.malloc, next.calloc, next.realloc};
  allocator = module_at(reinterpret_cast<void*>(next.malloc));
  runtime = module_at(&lookup);
  heap_is_glibcs = has_glibc() && is_in_allocator(gnu_get_libc_version());
  lookup = Lookup::done;
}

// The first call comes before the process has a second thread, since starting one allocates.
[[gnu::noinline]] bool resolve_next() {
  if (lookup != Lookup::not_begun) return lookup == Lookup::done;
  const OwnWork own_work;
  lookup = Lookup::under_way;
  NextFunctions found{};
#define MEMTRACE_LOOK_UP(name, ...) found.name = reinterpret_cast<decltype(found.name)>(dlsym(RTLD_NEXT, #name));
  MEMTRACE_LOOK_UP(malloc, )
  MEMTRACE_LOOK_UP(free, )
  MEMTRACE_HOOKS(MEMTRACE_LOOK_UP)
#undef MEMTRACE_LOOK_UP
  adopt_next(found);
  resolve_operators();
  return true;
}

void* early_allocate(std::size_t size) {
  if (size >= early_memory.size()) return nullptr;
  size = (size / kAlignment + 1) * kAlignment;
  if (early_used + kAlignment + size > early_memory.size()) return nullptr;
  std::memcpy(&early_memory[early_used], &size, sizeof size);
  char* block = &early_memory[early_used + kAlignment];
  early_used += kAlignment + size;
  filters[BlockSet::heap].pin(reinterpret_cast<std::uintptr_t>(block));  // keeps it from the real free
  return block;
}

std::size_t early_size(const void* block) {
  const auto offset = reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(early_memory.data());
  std::size_t size = 0;
  if (offset < early_used) std::memcpy(&size, &early_memory[offset - kAlignment], sizeof size);
  return size;
}

bool is_in_allocator(const void* address) {
  return allocator.segment_at(reinterpret_cast<std::uintptr_t>(address)) != nullptr;
}

[[gnu::noinline]] bool is_nested_call(const void* caller) {
  if (!has_glibc() || heap_is_glibcs) return false;
  return is_in_allocator(caller) || runtime.segment_at(reinterpret_cast<std::uintptr_t>(caller)) != nullptr;  // a jump
}

}  // namespace memtrace::runtime
