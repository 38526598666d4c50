// The runtime as `memtrace attach` injects it. It exports no hook: it binds them by hand, and can unbind them.
// Its entry points run on a thread of the program that was stopped at a safe point. It is never unloaded,
// since a thread may be inside a hook, or the program may have kept a pointer to one.
#include <cstring>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/hooks/mapping_hooks.h"
#include "runtime/hooks/operator_hooks.h"
#include "runtime/hooks/process_hooks.h"
#include "runtime/hooks/signal_hooks.h"
#include "runtime/hooks/thread_hooks.h"
#include "runtime/mpi/wrappers.h"
#include "runtime/on_demand/on_demand_hooks.h"

namespace memtrace::runtime {
namespace {

struct Binding {
  const char* name;
  HookGroup group;
  void* hook;
  void** next;           // where the hook looks for the real function
  void* real = nullptr;  // null if it is not to be bound
  LoadedModule definer{};
  bool for_later_lookups = true;
};

// Each in one cache line, as the preloaded ones are.
[[gnu::hot, gnu::aligned(64)]] void* attached_malloc(size_t size) { return hooks::malloc(size); }
[[gnu::hot, gnu::aligned(64)]] void attached_free(void* block) { hooks::free(block); }

template <typename Hook, typename Pointer>
Binding row(const char* name, HookGroup group, Hook hook, Pointer& real) {
  return {name, group, reinterpret_cast<void*>(+hook), reinterpret_cast<void**>(&real)};
}

// NOLINTBEGIN(bugprone-macro-parentheses): they define functions
#define MEMTRACE_ROW(name, group, Result, parameters, body) \
  row(                                                      \
      #name, HookGroup::group, [] parameters { return hooks::body; }, next.name),
#define MEMTRACE_NEW_ROW(symbol, aligned)                                                \
  row(                                                                                   \
      #symbol, HookGroup::heap,                                                          \
      [](size_t size, size_t second, size_t third) {                                     \
        return hooks::operator_new(next_operators.symbol, aligned, size, second, third); \
      },                                                                                 \
      next_operators.symbol),
#define MEMTRACE_DELETE_ROW(symbol)                                          \
  row(                                                                       \
      #symbol, HookGroup::heap,                                              \
      [](void* block, size_t second, size_t third) {                         \
        hooks::operator_delete(next_operators.symbol, block, second, third); \
      },                                                                     \
      next_operators.symbol),
// NOLINTEND(bugprone-macro-parentheses)

std::array functions{row("malloc", HookGroup::heap, attached_malloc, next.malloc),
                     row("free", HookGroup::heap, attached_free, next.free), MEMTRACE_HOOKS(MEMTRACE_ROW)};
std::array operators{MEMTRACE_NEW_OPERATORS(MEMTRACE_NEW_ROW) MEMTRACE_DELETE_OPERATORS(MEMTRACE_DELETE_ROW)};
bool is_bound = false;
bool allocator_is_hidden = false;

void plan(std::span<Binding> bindings) {
  for (Binding& each : bindings) {
    if (each.group == HookGroup::signals) continue;
    each.definer = first_to_define(each.name);
    if (each.definer.name == nullptr) continue;
    void* real = definition_in(each.definer, each.name);
    std::memcpy(each.next, &real, sizeof real);
    if (each.group != HookGroup::heap || !allocator_is_hidden) each.real = real;
  }
}

void plan_all() {
  prepare_module_lookup();
  // An executable calls an allocator of its own directly.
  allocator_is_hidden = first_to_define("malloc").name[0] == '\0';
  plan(functions);
  adopt_next(next);
  if (!allocator_is_hidden && allocator_has_operators(definition_in(first_to_define("_Znwm"), "_Znwm"))) {
    plan(operators);
    next_operators.taken_over = true;
  }
  start_injected();
}

void swap_all(bool binding) {
  std::array<Swap, functions.size() + operators.size()> swaps{};
  std::size_t count = 0;
  for (const auto& table : std::array<std::span<const Binding>, 2>{functions, operators}) {
    for (const Binding& each : table) {
      if (each.real == nullptr) continue;
      const Swap swap = swaps[count++] = binding ? Swap{each.real, each.hook} : Swap{each.hook, each.real};
      if (each.for_later_lookups || !binding) redefine(each.definer, each.name, swap);
    }
  }
  rebind_imports(std::span(swaps).first(count));
  is_bound = binding;
}

void attach(const char* folder) {
  signals::always_mask();
  const OwnWork own_work;
  if (!has_started()) plan_all();
  end_recording();
  const LoadedMpi mpi = find_mpi();
  // As it starts, MPI patches whichever mmap and munmap dlsym finds. If those were ours, it would miss libc's own
  // calls.
  const bool mpi_may_start = (is_a_rank() || mpi.module.name != nullptr) && !mpi.is_initialized();
  for (Binding& each : functions) each.for_later_lookups = !mpi_may_start || each.group != HookGroup::mapping;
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
