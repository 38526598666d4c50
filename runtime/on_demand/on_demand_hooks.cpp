#include "runtime/on_demand/on_demand_hooks.h"

#include <algorithm>
#include <atomic>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/devices/drivers.h"
#include "runtime/frameworks/frameworks.h"
#include "runtime/on_demand/os_call_hooks.h"
#include "runtime/record/aside.h"
#include "runtime/record/device_recorder.h"
#include "runtime/record/session.h"

namespace memtrace::runtime {
namespace {

using layout::Driver;

struct Binding {
  Driver driver;
  void (*bind)() = nullptr;  // null if the build left the back end out
  void (*unbind)() = nullptr;
};

constexpr std::array kBindings{
#ifdef MEMTRACE_CUDA_HOME
    Binding{Driver::cuda, devices::bind_cuda, devices::unbind_cuda},
#else
    Binding{Driver::cuda},
#endif
    Binding{Driver::ascend, devices::bind_ascend, devices::unbind_ascend},
    Binding{Driver::hip, devices::bind_hip, devices::unbind_hip},
#ifdef MEMTRACE_OPENCL
    Binding{Driver::opencl, devices::bind_opencl, devices::unbind_opencl},
#else
    Binding{Driver::opencl},
#endif
    Binding{Driver::level_zero, devices::bind_level_zero, devices::unbind_level_zero},
};
static_assert(layout::follows_drivers(kBindings), "each row of kDrivers needs its back end here");

std::atomic<bool> is_following;

bool is_wanted(Driver driver) { return (recording_settings().drivers_off & layout::bit_of(driver)) == 0; }

template <typename Defines>
bool is_present(const Binding& binding, Defines defines) {
  return is_wanted(binding.driver) &&
         std::ranges::any_of(layout::facts_of(binding.driver).marker_symbols,
                             [&](const char* name) { return name != nullptr && defines(name); });
}

bool is_loaded(const char* function) { return first_to_define(function).name != nullptr; }

template <typename Defines>
void bind_drivers(Defines defines) {
  for (const Binding& binding : kBindings) {
    if (!is_present(binding, defines)) continue;
    const OwnWork own_work;
    if (binding.bind != nullptr) {
      binding.bind();
    } else if (binding.driver == Driver::cuda) {  // MPI loads OpenCL in any job, to list the hardware
      count_loss(layout::Loss::no_back_end);
      note_driver(binding.driver);
    }
  }
}

template <typename Defines>
bool is_present(const frameworks::Bound& framework, Defines defines) {
  return recording_settings().frameworks_off == 0 && defines(framework.marker_symbol);
}

template <typename Defines>
void bind_frameworks(Defines defines) {
  for (const frameworks::Bound& framework : frameworks::kBound) {
    if (!is_present(framework, defines)) continue;
    const OwnWork own_work;
    framework.bind();
  }
}

void bind_all() {
  if (recording_settings().times_os_calls != 0) bind_os_calls();
  bind_drivers(is_loaded);
  bind_frameworks(is_loaded);
  is_following = true;
}

bool has_cuda() {
#ifdef MEMTRACE_CUDA_HOME
  return is_wanted(Driver::cuda) && is_loaded("cuInit");
#else
  return false;
#endif
}

void join_cuda() {
#ifdef MEMTRACE_CUDA_HOME
  if (has_cuda()) devices::subscribe_to_cuda();
#endif
}

void leave_cuda() {
#ifdef MEMTRACE_CUDA_HOME
  devices::unsubscribe_from_cuda();
#endif
}

void bind_all_mid_run() {
  bind_all();
  join_cuda();
}

// Inside an allocation, so binding takes locks that this thread may hold.
void on_waking() {
  const auto is_there = [](const auto& each) { return is_present(each, is_loaded); };
  const bool has_library =
      std::ranges::any_of(kBindings, is_there) || std::ranges::any_of(frameworks::kBound, is_there);
  if (has_library || recording_settings().times_os_calls != 0) return start_aside(bind_all_mid_run);
  is_following = true;
}

}  // namespace

void prepare_on_demand_hooks() {
  const OwnWork own_work;
  if (ledger_header() != nullptr) bind_all();
  when_recording_begins(on_waking);
}

void bind_on_demand_hooks() {
  bind_all();
  if (has_cuda()) start_aside(join_cuda);
}

void unbind_on_demand_hooks() {
  is_following = false;
  unbind_os_calls();
  for (const Binding& binding : kBindings) {
    if (binding.unbind != nullptr) binding.unbind();
  }
  for (const frameworks::Bound& framework : frameworks::kBound) framework.unbind();
  if (has_cuda()) start_aside(leave_cuda);
}

}  // namespace memtrace::runtime

// Each library's start-up code calls this if anything defines it, after relocation and before its constructors.
// So we learn of a driver that is loaded late, without wrapping dlopen or dlsym.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  namespace runtime = memtrace::runtime;
  if (!runtime::is_following) return;
  const runtime::LoadedModule module = runtime::module_at(__builtin_return_address(0));
  if (module.name == nullptr) return;
  const auto defines = [&](const char* name) { return runtime::definition_in(module, name) != nullptr; };
  runtime::bind_drivers(defines);
  runtime::bind_frameworks(defines);
}
