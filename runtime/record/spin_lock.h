// The ledger's lock. It is held for tens of nanoseconds, so waiters spin before they sleep. All zero is unlocked.
#pragma once

#include <atomic>
#include <cerrno>

#include "runtime/ledger/kernel.h"
#include "runtime/machine/machine.h"

namespace memtrace::runtime {

class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() {
    const int saved_errno = errno;
    for (int tries = 0; held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      // Sleeping, unlike yielding, also lets a holder of lower priority run.
      const timespec nap{0, 50'000};
      tries < 256 ? machine::relax() : static_cast<void>(syscall(SYS_nanosleep, &nap, nullptr));
    }
    errno = saved_errno;
  }

  std::atomic<bool> held_;
};

}  // namespace memtrace::runtime
