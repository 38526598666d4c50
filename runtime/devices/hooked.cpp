#include "runtime/devices/hooked.h"

#include "runtime/record/session.h"

namespace memtrace::runtime::devices {

Word call_through(const Backend& backend, const DriverCall& call, void* real, void* caller, Arguments& arguments) {
  const auto invoke = [real](auto... words) { return reinterpret_cast<Word (*)(decltype(words)...)>(real)(words...); };
  ThreadState& thread = this_thread;
  thread.notice_jump(__builtin_frame_address(0));
  // A driver may build one call out of others.
  if (thread.device_call_frame != nullptr || thread.busy ||
      (recording_settings().drivers_off & layout::bit_of(backend.driver)) != 0 ||
      (backend.is_inner_call != nullptr && backend.is_inner_call(caller)))
    return std::apply(invoke, arguments);

  thread.device_call_frame = __builtin_frame_address(0);
  Effect effect = call.read(arguments.data());
  if (backend.current_context != nullptr) effect.context = backend.current_context();
  std::int32_t own_status = 0;
  Word& status_at = arguments[effect.status_argument];
  if (effect.status_argument != 0 && status_at == 0) status_at = reinterpret_cast<Word>(&own_status);
  const CallSite site{call.name, real, caller};
  const Ticket ticket = begin_device_call(backend, effect, site);

  thread.busy = effect.what == Effect::allocates;  // the host memory behind the block is not counted again
  const Word result = std::apply(invoke, arguments);
  const int status = effect.status_argument != 0 ? *reinterpret_cast<const std::int32_t*>(status_at)
                     : effect.returns_block      ? (result == 0 ? -1 : 0)
                                                 : static_cast<int>(result);
  if (effect.returns_block) effect.made = &result;
  if (status == 0) effect.finish(arguments.data());
  thread.busy = false;

  end_device_call(backend, effect, site, ticket, status);
  thread.device_call_frame = nullptr;
  return result;
}

}  // namespace memtrace::runtime::devices
