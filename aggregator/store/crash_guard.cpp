#include "aggregator/store/crash_guard.h"

#include <unistd.h>

#include <tuple>

#include "agent/os/log.h"

namespace memtrace {
namespace {

std::string last_words;

void end_with_error(int /*signal*/) {
  std::ignore = write(STDERR_FILENO, last_words.data(), last_words.size());
  _exit(kExitFailure);
}

}  // namespace

CrashGuard::CrashGuard(const std::exception& error) {
  last_words = "memtrace: error: " + explain(error) + "\n";
  struct sigaction action {};
  action.sa_handler = end_with_error;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &earlier_[i]);
}

CrashGuard::~CrashGuard() {
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
}

}  // namespace memtrace
