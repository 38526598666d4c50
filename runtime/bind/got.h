// Changes which function a loaded module calls, by writing to its global offset table.
#pragma once

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

struct Redirect {
  const char* name;
  void* function;

  template <typename Function>
  Redirect(const char* import, Function* replacement) : name(import), function(reinterpret_cast<void*>(replacement)) {}
};

// False if the table could not be made writable. No other thread may be relocating the module.
[[nodiscard]] bool redirect_imports(const LoadedModule& module, std::span<const Redirect> redirects);

}  // namespace memtrace::runtime
