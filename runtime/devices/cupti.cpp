// Follows CUDA through CUPTI's callbacks, since nvcc links the runtime statically and no hook would see its calls.
// CUPTI allows one subscriber, so we give way to the program's own profiler, whichever of us comes first.
#include <cupti_callbacks.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "runtime/bind/hook_set.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/devices/cuda_calls.h"
#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
#include "runtime/record/device_recorder.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::devices {
namespace {

enum class State : std::uint8_t { idle, changing, subscribed, refused };
std::atomic<State> state;
layout::Loss refusal;

struct {
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable;
  decltype(&cuptiGetCallbackName) name_of;
  CUptiResult (*take_error)();
} cupti;
CUpti_SubscriberHandle subscriber;

// By CUPTI's id. Matched by name, so that one build serves every version.
struct Followed {
  const DriverCall* call;
  void* function;
};
std::array<Followed, 2048> followed;

void on_call(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
    return record_context_end(reinterpret_cast<Word>(static_cast<const CUpti_ResourceData*>(data)->context));
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= followed.size() || followed[id].call == nullptr || this_thread.busy)
    return;
  const auto& event = *static_cast<const CUpti_CallbackData*>(data);
  const auto* arguments = static_cast<const Word*>(event.functionParams);
  const CallSite site{followed[id].call->name, followed[id].function, __builtin_return_address(0)};
  Effect effect = followed[id].call->read(arguments);
  if (effect.tenure != Tenure::mapping) effect.owner = reinterpret_cast<Word>(event.context);
  if (event.callbackSite == CUPTI_API_ENTER) {
    this_thread.ticket = begin_device_call(cuda_backend(), effect, site);
    return;
  }
  const int status = *static_cast<const CUresult*>(event.functionReturnValue);
  if (status == 0) effect.finish(arguments);
  end_device_call(cuda_backend(), effect, site, std::exchange(this_thread.ticket, {}), status);
}

// The program's own copy comes first, as two in one process would clash.
void* open_cupti() {
  if (const LoadedModule loaded = first_to_define("cuptiSubscribe"); loaded.name != nullptr)
    return dlopen(loaded.name, RTLD_LAZY | RTLD_NOLOAD);
  const char* home = secure_getenv("CUDA_HOME");
  for (const char* toolkit : {"", home, MEMTRACE_CUDA_HOME}) {
    for (const char* folder : {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"}) {
      for (const char* file : {"libcupti.so.13", "libcupti.so.12", "libcupti.so"}) {
        if (toolkit == nullptr) break;
        std::array<char, PATH_MAX> path{};
        std::snprintf(path.data(), path.size(), "%s%s%s", toolkit, toolkit[0] == '\0' ? "" : folder, file);
        if (void* library = dlopen(path.data(), RTLD_LAZY | RTLD_LOCAL)) return library;
      }
    }
  }
  return nullptr;
}

template <typename Function>
bool find_in(void* library, Function*& function, const char* name) {
  return (function = reinterpret_cast<Function*>(dlsym(library, name))) != nullptr;
}

void enable_callbacks() {
  const LoadedModule driver = first_to_define("cuInit");
  for (CUpti_CallbackId id = 1; id < followed.size(); ++id) {
    const char* name = nullptr;
    if (cupti.name_of(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    std::string_view plain = name;
    if (plain.ends_with("_ptds") || plain.ends_with("_ptsz")) plain.remove_suffix(5);
    const auto call =
        std::ranges::find(cuda_calls(), plain, [](const DriverCall& each) { return std::string_view(each.name); });
    if (call == cuda_calls().end()) continue;
    followed[id] = {&*call, definition_in(driver, name)};
    cupti.enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  cupti.enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
}

// Null on success.
std::optional<layout::Loss> try_to_subscribe() {
  // Nsight and compute-sanitizer come in by these, later than we would.
  if (secure_getenv("CUDA_INJECTION64_PATH") != nullptr || secure_getenv("NV_NSIGHT_INJECTION_PORT_BASE") != nullptr ||
      secure_getenv("NV_SANITIZER_INJECTION_PORT_BASE") != nullptr)
    return layout::Loss::cupti_taken;
  void* library = open_cupti();
  const bool is_whole = library != nullptr && find_in(library, cupti.subscribe, "cuptiSubscribe") &&
                        find_in(library, cupti.unsubscribe, "cuptiUnsubscribe") &&
                        find_in(library, cupti.enable, "cuptiEnableCallback") &&
                        find_in(library, cupti.name_of, "cuptiGetCallbackName") &&
                        find_in(library, cupti.take_error, "cuptiGetLastError");
  forget_failed_lookup();
  if (!is_whole) return layout::Loss::no_cupti;
  look_up_cuda_functions();
  const CUptiResult result = cupti.subscribe(&subscriber, on_call, nullptr);
  if (result == CUPTI_SUCCESS) enable_callbacks();
  cupti.take_error();  // or the program's own profiler would find ours, as from an id that has no name
  if (result == CUPTI_SUCCESS) return std::nullopt;
  return result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? layout::Loss::cupti_taken
                                                                  : layout::Loss::cupti_failed;
}

// Returns the state as it was, which the caller then replaces.
State begin_change() {
  while (true) {
    if (const State was = state.exchange(State::changing); was != State::changing) return was;
    sched_yield();
  }
}

void give_way() {
  if (this_thread.is_subscribing) return;
  const OwnWork own_work;
  if (begin_change() == State::subscribed) {
    cupti.unsubscribe(subscriber);
    forget_device_calls();
    count_loss(layout::Loss::cupti_taken);
  }
  refusal = layout::Loss::cupti_taken;
  state = State::refused;
}

// A program reaches the driver by one of the first three, and CUPTI by one of the rest.
constexpr std::array kDoors{"cuInit", "cuGetProcAddress", "cuGetProcAddress_v2", "cuptiSubscribe", "cuptiSubscribe_v2"};
constexpr std::size_t kDriverDoors = 3;
constinit HookSet<kDoors.size()> doors;

template <std::size_t kRow>
Word door(Word a, Word b, Word c, Word d, Word e) {
  if (kRow >= kDriverDoors) give_way();
  if (kRow < kDriverDoors && state == State::idle) subscribe_to_cuda();
  return reinterpret_cast<Word (*)(Word, Word, Word, Word, Word)>(doors.real(kRow))(a, b, c, d, e);
}

}  // namespace

void subscribe_to_cuda() {
  if (this_thread.is_subscribing || ledger_header() == nullptr || first_to_define("cuInit").name == nullptr) return;
  const OwnWork own_work;
  State now = begin_change();
  if (now == State::idle) {
    this_thread.is_subscribing = true;
    const auto loss = try_to_subscribe();
    this_thread.is_subscribing = false;
    refusal = loss.value_or(refusal);
    now = loss ? State::refused : State::subscribed;
  }
  state = now;
  note_driver(layout::Driver::cuda);
  if (now == State::refused) count_loss(refusal);
}

void unsubscribe_from_cuda() {
  const OwnWork own_work;
  const State was = begin_change();
  // Another attach may have begun meanwhile.
  const bool leaves = was == State::subscribed && ledger_header() == nullptr;
  if (leaves) cupti.unsubscribe(subscriber);
  state = leaves ? State::idle : was;
}

void bind_cuda() {
  constexpr std::array kHooks{door<0>, door<1>, door<2>, door<3>, door<4>};
  if (const LoadedModule driver = first_to_define("cuInit"); driver.name != nullptr) ignore_mappings_of(driver);
  doors.bind([&](std::size_t row) { return NamedHook{kDoors[row], reinterpret_cast<void*>(kHooks[row])}; });
}

void unbind_cuda() { doors.unbind(); }

}  // namespace memtrace::runtime::devices
