#include "runtime/on_demand/os_call_hooks.h"

#include <utility>

#include "runtime/bind/hook_set.h"
#include "runtime/layout/os_call_layout.h"
#include "runtime/record/os_call_timer.h"

namespace memtrace::runtime {
namespace {

using Word = std::uintptr_t;

constinit HookSet<layout::kOsCalls> os_hooks;

[[gnu::noinline]] Word pass_on(Word a, Word b, Word c, Word d, Word e, Word f, std::size_t row) {
  // Called as variadic, since open, fcntl and ioctl are.
  return timed(row, [=] { return reinterpret_cast<Word (*)(Word, ...)>(os_hooks.real(row))(a, b, c, d, e, f); });
}

template <std::size_t kRow>
Word os_hook(Word a, Word b, Word c, Word d, Word e, Word f) {
  return pass_on(a, b, c, d, e, f, kRow);
}

template <std::size_t... kRows>
auto all_os_hooks(std::index_sequence<kRows...> /*rows*/) {
  return std::array{reinterpret_cast<void*>(&os_hook<kRows>)...};
}

}  // namespace

void bind_os_calls() {
  const auto all = all_os_hooks(std::make_index_sequence<layout::kOsCalls>());
  os_hooks.bind([&](std::size_t row) {
    return NamedHook{layout::kOsCallNames[row], row < layout::kHookedCalls ? nullptr : all[row]};
  });
}

void unbind_os_calls() { os_hooks.unbind(); }

}  // namespace memtrace::runtime
