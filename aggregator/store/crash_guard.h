// HDF5 has no checksum on the heaps that hold text, and crashes on some damaged ones.
// While a guard lives, a crash ends the process with an error message instead.
#pragma once

#include <array>
#include <csignal>
#include <exception>

namespace memtrace::aggregator {

class CrashGuard {
 public:
  explicit CrashGuard(const std::exception& error);
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;
  ~CrashGuard();

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGABRT};
  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace memtrace::aggregator
