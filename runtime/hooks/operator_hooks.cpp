#include "runtime/hooks/operator_hooks.h"

#include "runtime/bind/got.h"
#include "runtime/bind/loaded_modules.h"

namespace memtrace::runtime {

constinit NextOperators next_operators{};

void resolve_operators() {
  void* plain_new = dlsym(RTLD_NEXT, "_Znwm");
  if (plain_new != nullptr) {
#define MEMTRACE_LOOK_UP(symbol, ...) \
  next_operators.symbol = reinterpret_cast<decltype(next_operators.symbol)>(dlsym(RTLD_NEXT, #symbol));
    MEMTRACE_NEW_OPERATORS(MEMTRACE_LOOK_UP)
    MEMTRACE_DELETE_OPERATORS(MEMTRACE_LOOK_UP)
    // A sanitizer must see which of new and malloc made each block.
    next_operators.taken_over =
        is_in_allocator(plain_new) && dlsym(RTLD_NEXT, "__sanitizer_print_stack_trace") == nullptr;
  }
  dlerror();
  if (!next_operators.taken_over) withdraw_exports(module_at(&next_operators), "_Z");
}

}  // namespace memtrace::runtime
