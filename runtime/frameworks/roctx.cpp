// ROCTx's ranges. Every call is passed on, so AMD's profilers see them too.
#include "runtime/bind/hook_set.h"
#include "runtime/frameworks/frameworks.h"
#include "runtime/record/regions.h"

namespace memtrace::runtime::frameworks {
namespace {

constexpr std::array kFunctions{"roctxRangePushA", "roctxRangePop"};
constinit HookSet<kFunctions.size()> hooks;

int push(const char* name) {
  push_region(RegionSource::roctx, name_in(name));
  return reinterpret_cast<decltype(&push)>(hooks.real(0))(name);
}

int pop() {
  pop_region(RegionSource::roctx);
  return reinterpret_cast<decltype(&pop)>(hooks.real(1))();
}

}  // namespace

void bind_roctx() {
  const std::array all{reinterpret_cast<void*>(push), reinterpret_cast<void*>(pop)};
  hooks.bind([&](std::size_t row) { return NamedHook{kFunctions[row], all[row]}; });
}

void unbind_roctx() { hooks.unbind(); }

}  // namespace memtrace::runtime::frameworks
