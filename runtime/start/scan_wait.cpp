#include "runtime/start/scan_wait.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#include "runtime/bind/loaded_modules.h"
#include "runtime/record/session.h"

namespace memtrace::runtime {
namespace {

template <typename Value>
Value current(const Value& field) {
  return __atomic_load_n(&field, __ATOMIC_ACQUIRE);
}

layout::Header* header_if_scan_is_wanted() {
  layout::Header* header = is_recording_process() ? ledger_header() : nullptr;
  return header != nullptr && current(header->switches.scan.agent) != 0 ? header : nullptr;
}

void at_exit(void* /*unused*/) {
  const layout::Header* header = header_if_scan_is_wanted();
  if (header == nullptr) return;
  // For Yama. Not any sooner, as it replaces the leave that MPI has given to the other ranks.
  prctl(PR_SET_PTRACER, current(header->switches.scan.agent));
  wait_for_scan();
}

}  // namespace

// `exit` destroys a thread's own variables before anything else. glibc 2.17 has no such call.
void wait_for_scan_at_exit() {
  void* function = dlsym(RTLD_DEFAULT, "__cxa_thread_atexit_impl");
  forget_failed_lookup();
  if (function == nullptr) return;
  reinterpret_cast<int (*)(void (*)(void*), void*, void*)>(function)(at_exit, nullptr, &filters);
}

void wait_for_scan() {
  layout::Header* header = header_if_scan_is_wanted();
  if (header == nullptr) return;
  const int saved_errno = errno;
  const layout::ScanAtEnd& scan = header->switches.scan;
  const std::uint32_t ending = __atomic_add_fetch(&header->endings, 1, __ATOMIC_RELEASE);
  const std::int64_t first_deadline_ns = kernel::clock_ns() + layout::kScanWaitNs;
  while (current(scan.agent) != 0 && current(scan.endings_served) < ending &&
         kernel::clock_ns() < std::max(first_deadline_ns, current(scan.wait_until_ns))) {
    const timespec nap{0, 2'000'000};
    syscall(SYS_nanosleep, &nap, nullptr);
  }
  errno = saved_errno;
}

}  // namespace memtrace::runtime
