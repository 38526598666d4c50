#include "runtime/hooks/operator_hooks.h"

#include "runtime/bind/got.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"

namespace memtrace::runtime {

constinit NextOperators next_operators{};

bool allocator_has_operators(const void* plain_new) {
  // A sanitizer must see which of new and malloc made each block.
  const bool sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr;
  forget_failed_lookup();
  return is_in_allocator(plain_new) && !sanitized;
}

void resolve_operators() {
  // A lookup that fails is slow, as it composes a message.
  void* plain_new = first_to_define("_Znwm").name == nullptr ? nullptr : dlsym(RTLD_NEXT, "_Znwm");
  if (plain_new != nullptr) {
#define MEMTRACE_LOOK_UP(symbol, ...) \
  next_operators.symbol = reinterpret_cast<decltype(next_operators.symbol)>(dlsym(RTLD_NEXT, #symbol));
    MEMTRACE_NEW_OPERATORS(MEMTRACE_LOOK_UP)
    MEMTRACE_DELETE_OPERATORS(MEMTRACE_LOOK_UP)
    next_operators.taken_over = allocator_has_operators(plain_new);
  }
  forget_failed_lookup();
  if (!next_operators.taken_over) withdraw_exports(module_at(&next_operators), "_Z");
}

}  // namespace memtrace::runtime
