#include "aggregator/store/crash_guard.h"

#include <unistd.h>

#include <tuple>

#include "share/lib/os/log.h"

namespace memtrace::aggregator {
namespace {

std::string final_message;

void end_with_error(int /*signal*/) {
  std::ignore = write(STDERR_FILENO, final_message.data(), final_message.size());
  _exit(os::kExitFailure);
}

}  // namespace

CrashGuard::CrashGuard(const std::exception& error) {
  final_message = "memtrace: error: " + os::explain(error) + "\n";
  struct sigaction action {};
  action.sa_handler = end_with_error;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &earlier_[i]);
}

CrashGuard::~CrashGuard() {
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
}

}  // namespace memtrace::aggregator
