// A table of hooks that are bound and unbound together, each in front of the first library that defines its name.
#pragma once

#include <dlfcn.h>

#include <array>

#include "runtime/bind/rebind.h"

namespace memtrace::runtime {

// A library that has been hooked must stay, though the program may close it.
inline void keep_loaded(const LoadedModule& module) {
  if (module.name[0] != '\0') dlopen(module.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

struct NamedHook {
  const char* name;
  void* hook;
};

template <std::size_t kSize>
class HookSet {
 public:
  // Again, for those that have been defined since. `hook_at` gives each row's NamedHook, which may have no hook.
  template <typename HookAt>
  void bind(HookAt hook_at) {
    std::array<Swap, kSize> swaps{};
    std::size_t count = 0;
    for (std::size_t row = 0; row < kSize; ++row) {
      Row& each = rows_[row];
      if (each.definer.name != nullptr) continue;
      each.named = hook_at(row);
      if (each.named.hook == nullptr || (each.definer = first_to_define(each.named.name)).name == nullptr) continue;
      keep_loaded(each.definer);
      real_[row] = definition_in(each.definer, each.named.name);
      swaps[count] = {real_[row], each.named.hook};
      redefine(each.definer, each.named.name, swaps[count++]);
    }
    if (count != 0) rebind_imports(std::span(swaps).first(count));
  }

  void unbind() {
    std::array<Swap, kSize> swaps{};
    std::size_t count = 0;
    for (std::size_t row = 0; row < kSize; ++row) {
      Row& each = rows_[row];
      if (each.definer.name == nullptr) continue;
      swaps[count] = {each.named.hook, real_[row]};
      redefine(each.definer, each.named.name, swaps[count++]);
      each.definer = {};
    }
    if (count != 0) rebind_imports(std::span(swaps).first(count));
  }

  // It stays valid, as the program may have kept a pointer to the hook.
  [[nodiscard]] void* real(std::size_t row) const { return real_[row]; }

 private:
  struct Row {
    NamedHook named{};
    LoadedModule definer;
  };
  std::array<void*, kSize> real_{};
  std::array<Row, kSize> rows_{};
};

}  // namespace memtrace::runtime
