#include "runtime/start/late_math.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

namespace memtrace::runtime {
namespace {

using Function = double (*)(double);
Function real_log;
Function real_log1p;
Function real_expm1;

}  // namespace

bool load_math() {
  void* library = real_log == nullptr ? dlopen(LIBM_SO, RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library != nullptr) {
    real_expm1 = reinterpret_cast<Function>(dlsym(library, "expm1"));
    real_log1p = reinterpret_cast<Function>(dlsym(library, "log1p"));
    real_log = reinterpret_cast<Function>(dlsym(library, "log"));
  }
  return real_log != nullptr;
}

// The linker's --wrap sends the calls here.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" double __wrap_log(double x) { return real_log(x); }
extern "C" double __wrap_log1p(double x) { return real_log1p(x); }
extern "C" double __wrap_expm1(double x) { return real_expm1(x); }
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace memtrace::runtime
