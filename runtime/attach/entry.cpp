// The runtime as `memtrace attach` injects it. It exports no hook: it binds them by hand, and can unbind them.
// Its entry points run on a thread of the program that was stopped at a safe point. It is never unloaded,
// since a thread may be inside a hook, or the program may have kept a pointer to one.
#include <cstring>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/hooks/mapping_hooks.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/hooks/process_hooks.h"
#include "runtime/mpi/wrappers.h"
#include "runtime/on_demand/on_demand_hooks.h"

#define CALLER __builtin_return_address(0)

namespace memtrace::runtime {
namespace {

struct Binding {
  const char* name;
  void* hook;
  void* real;  // null if it is not to be bound
  LoadedModule definer;
  bool for_later_lookups;
};

std::array<Binding, 48> bindings;
std::size_t binding_count = 0;
bool is_bound = false;
bool allocator_is_hidden = false;

template <typename Function>
void* as_pointer(Function function) {
  return reinterpret_cast<void*>(+function);
}

// Returns the function that the program is bound to.
void* plan(const char* name, void* hook) {
  const LoadedModule definer = first_to_define(name);
  void* real = definer.name == nullptr ? nullptr : definition_in(definer, name);
  if (real != nullptr) bindings[binding_count++] = {name, hook, real, definer, true};
  return real;
}

template <typename Pointer, typename Hook>
void plan(Pointer& real, const char* name, Hook hook) {
  real = reinterpret_cast<Pointer>(plan(name, as_pointer(hook)));
}

// Each in one cache line, as the preloaded ones are.
[[gnu::hot, gnu::aligned(64)]] void* attached_malloc(size_t size) { return hooks::malloc(size); }
[[gnu::hot, gnu::aligned(64)]] void attached_free(void* block) { hooks::free(block); }

void plan_heap(NextFunctions& found) {
  plan(found.malloc, "malloc", attached_malloc);
  plan(found.free, "free", attached_free);
  plan(found.calloc, "calloc", [](size_t count, size_t size) { return hooks::calloc(count, size); });
  plan(found.realloc, "realloc", [](void* block, size_t size) { return hooks::realloc(block, size); });
  plan(found.posix_memalign, "posix_memalign", [](void** block, size_t alignment, size_t size) {
    return hooks::posix_memalign(block, alignment, size, CALLER);
  });
  plan(found.aligned_alloc, "aligned_alloc",
       [](size_t alignment, size_t size) { return hooks::aligned_alloc(alignment, size, CALLER); });
  plan(found.memalign, "memalign",
       [](size_t alignment, size_t size) { return hooks::memalign(alignment, size, CALLER); });
  plan(found.valloc, "valloc", [](size_t size) { return hooks::valloc(size, CALLER); });
  plan(found.pvalloc, "pvalloc", [](size_t size) { return hooks::pvalloc(size, CALLER); });
  plan("reallocarray",
       as_pointer([](void* block, size_t count, size_t size) { return hooks::reallocarray(block, count, size); }));
}

void plan_operators() {
#define MEMTRACE_PLAN_NEW(symbol, aligned)                                            \
  plan(next_operators.symbol, #symbol, [](size_t size, size_t second, size_t third) { \
    return hooks::operator_new(next_operators.symbol, aligned, size, second, third);  \
  });
#define MEMTRACE_PLAN_DELETE(symbol)                                                  \
  plan(next_operators.symbol, #symbol, [](void* block, size_t second, size_t third) { \
    hooks::operator_delete(next_operators.symbol, block, second, third);              \
  });
  MEMTRACE_NEW_OPERATORS(MEMTRACE_PLAN_NEW)
  MEMTRACE_DELETE_OPERATORS(MEMTRACE_PLAN_DELETE)
  next_operators.taken_over = true;
}

void plan_mappings(NextFunctions& found) {
  const auto map = [](void* address, size_t size, int protection, int flags, int file, off_t offset) {
    return hooks::mmap(address, size, protection, flags, file, offset, CALLER);
  };
  plan(found.mmap, "mmap", map);
  plan("mmap64", as_pointer(map));
  plan(found.munmap, "munmap", [](void* address, size_t size) { return hooks::munmap(address, size); });
  plan(found.mremap, "mremap", [](void* address, size_t size, size_t new_size, int flags, void* target) {
    return hooks::mremap(address, size, new_size, flags, target, CALLER);
  });
}

void plan_all() {
  prepare_module_lookup();
  NextFunctions found{};
  plan_heap(found);
  // An executable calls an allocator of its own directly. Seeing some of the frees and not all would invent leaks.
  allocator_is_hidden = first_to_define("malloc").name[0] == '\0';
  if (allocator_is_hidden) binding_count = 0;
  plan_mappings(found);
  plan(found.dlclose, "dlclose", [](void* handle) { return hooks::dlclose(handle); });
  plan(found._exit, "_exit", [](int status) { hooks::exit_at_once(status); });
  adopt_next(found);
  if (!allocator_is_hidden && allocator_has_operators(definition_in(first_to_define("_Znwm"), "_Znwm")))
    plan_operators();
  has_started = true;
  follow_forks_and_exit();
}

void swap_all(bool binding) {
  std::array<Swap, bindings.size()> swaps{};
  for (std::size_t i = 0; i < binding_count; ++i) {
    const Binding& each = bindings[i];
    swaps[i] = binding ? Swap{each.real, each.hook} : Swap{each.hook, each.real};
    if (each.for_later_lookups || !binding) redefine(each.definer, each.name, swaps[i]);
  }
  rebind_imports(std::span(swaps).first(binding_count));
  is_bound = binding;
}

void attach(const char* folder) {
  const OwnWork own_work;
  if (!has_started) plan_all();
  end_recording();
  const LoadedMpi mpi = find_mpi();
  // As it starts, MPI patches whichever mmap and munmap dlsym finds. If those were ours, it would miss libc's own
  // calls.
  const bool mpi_may_start = (is_a_rank() || mpi.module.name != nullptr) && !mpi.is_initialized();
  for (Binding& each : std::span(bindings).first(binding_count)) {
    each.for_later_lookups = !mpi_may_start || std::strstr(each.name, "map") == nullptr;
  }
  prepare_stacks();
  record_module_unload();  // any may have come and gone unseen
  // Recording begins last: a block that is recorded before every free is bound could be freed unseen.
  if (!is_bound) swap_all(true);
  wrap_mpi(mpi, true);
  start_in_folder(folder);
  bind_on_demand_hooks();
  if (allocator_is_hidden) count_loss(layout::Loss::own_allocator);
}

void detach(const char* folder) {
  const OwnWork own_work;
  if (!is_bound || std::strcmp(folder, rank_folder()) != 0) return;  // another attach has taken over
  end_recording();
  unbind_on_demand_hooks();
  unwrap_mpi();
  swap_all(false);
}

}  // namespace
}  // namespace memtrace::runtime

#pragma GCC visibility push(default)
extern "C" void memtrace_attach(const char* folder) { memtrace::runtime::attach(folder); }
extern "C" void memtrace_detach(const char* folder) { memtrace::runtime::detach(folder); }
#pragma GCC visibility pop
