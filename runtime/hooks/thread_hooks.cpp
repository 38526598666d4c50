#include "runtime/hooks/thread_hooks.h"

#include "runtime/bind/glibc.h"
#include "runtime/bind/rebind.h"
#include "runtime/hooks/next.h"
#include "runtime/record/failures.h"
#include "runtime/record/os_call_timer.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::hooks {
namespace {

// Before glibc 2.34 these are in libpthread, which may be loaded after us.
template <typename Function>
Function found_late(std::atomic<Function>& known, const char* name) {
  if (known == nullptr) known = reinterpret_cast<Function>(definition_in(first_to_define(name), name));
  return known;
}

std::size_t stack_size_of(const pthread_attr_t* attributes) {
  static std::atomic<int (*)(const pthread_attr_t*, std::size_t*)> get_size;
  if (ledger_header() == nullptr || found_late(get_size, "pthread_attr_getstacksize") == nullptr) return 0;
  const pthread_attr_t defaults{};
  std::size_t size = 0;
  get_size.load()(attributes != nullptr ? attributes : &defaults, &size);
  return size;
}

}  // namespace

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start, void* caller) {
  static std::atomic<decltype(next.pthread_create)> late;
  resolve_next();
  const auto real = next.pthread_create != nullptr ? next.pthread_create : found_late(late, "pthread_create");
  if (real == nullptr) return ENOSYS;
  const std::size_t size = stack_size_of(attributes);
  start = prepare_thread(start, size, caller);
  const int saved_errno = std::exchange(errno, 0);
  const int error = timed(static_cast<std::size_t>(layout::HookedCall::pthread_create),
                          [&] { return real(thread, attributes, start.routine, start.argument); });
  // A limit on threads gives EAGAIN too, and only errno tells the two apart.
  if (error == EAGAIN && errno == ENOMEM) record_failure(MemoryKind::mapped, "pthread_create", size, ENOMEM, caller);
  if (error != 0) abandon_thread(start);
  if (errno == 0) errno = saved_errno;
  return error;
}

int set_signal_stack(const stack_t* stack, stack_t* old) {
  resolve_next();
  const int result = next.sigaltstack(stack, old);
  if (result == 0 && old != nullptr && is_spare_stack(*old)) *old = {nullptr, SS_DISABLE, 0};
  return result;
}

}  // namespace memtrace::runtime::hooks
