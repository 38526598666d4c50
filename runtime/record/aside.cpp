#include "runtime/record/aside.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <optional>

#include "runtime/bind/rebind.h"
#include "runtime/ledger/kernel.h"
#include "runtime/record/thread_state.h"

namespace memtrace::runtime {
namespace {

// Each costs the program a second, and leaves its pages behind.
constexpr int kMostLate = 3;
std::atomic<int> late_count;

// Not linked: before glibc 2.34 they are in libpthread, which a driver has loaded and other programs must not get.
template <typename... Arguments>
bool succeeds(const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  look_up(function, name);
  return function != nullptr && function(arguments...) == 0;
}

std::optional<pthread_t> start_thread(void* (*work)(void*), void* data) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool has_started = succeeds("pthread_create", &thread, static_cast<pthread_attr_t*>(nullptr), work, data);
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return has_started ? std::optional(thread) : std::nullopt;
}

// Its data follows it.
struct alignas(std::max_align_t) Errand {
  void (*work)(void*);
};

void* run_errand(void* place) {
  this_thread.busy = true;
  auto* errand = static_cast<Errand*>(place);
  errand->work(errand + 1);
  return nullptr;
}

bool ends_in_time(pthread_t thread) {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  ++deadline.tv_sec;
  int cancelling = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  const bool has_ended = succeeds("pthread_timedjoin_np", thread, static_cast<void**>(nullptr), &deadline);
  pthread_setcancelstate(cancelling, &cancelling);
  return has_ended;
}

}  // namespace

void start_aside(void (*work)()) {
  const auto run = [](void* function) -> void* {
    this_thread.busy = true;
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  if (const auto thread = start_thread(run, reinterpret_cast<void*>(work))) succeeds("pthread_detach", *thread);
}

bool finish_aside(void (*work)(void*), void* data, std::size_t size) {
  const std::size_t bytes = sizeof(Errand) + size;
  auto* errand =
      static_cast<Errand*>(late_count < kMostLate ? kernel::map_unforked(bytes, MAP_PRIVATE | MAP_ANONYMOUS) : nullptr);
  if (errand == nullptr) return false;
  errand->work = work;
  std::memcpy(errand + 1, data, size);
  const auto thread = start_thread(run_errand, errand);
  if (thread && !ends_in_time(*thread)) {
    ++late_count;
    succeeds("pthread_detach", *thread);
    return false;
  }
  std::memcpy(data, errand + 1, size);
  kernel::unmap(errand, bytes);
  return thread.has_value();
}

}  // namespace memtrace::runtime
