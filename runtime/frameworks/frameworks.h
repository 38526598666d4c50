// The frameworks and the range interfaces whose functions are bound as a driver's are, once their library is loaded.
#pragma once

#include <array>

namespace memtrace::runtime::frameworks {

void bind_torch();
void unbind_torch();
void bind_roctx();
void unbind_roctx();

struct Bound {
  const char* marker_symbol;  // its library defines this, in every version
  void (*bind)();
  void (*unbind)();
};

inline constexpr std::array kBound{
    Bound{"_ZN3c109alloc_cpuEm", bind_torch, unbind_torch},
    Bound{"roctxRangePushA", bind_roctx, unbind_roctx},
};

}  // namespace memtrace::runtime::frameworks
