#include "agent/os/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "agent/text/user_error.h"

namespace memtrace {

int guarded_main(const std::function<int()>& body) {
  spdlog::set_default_logger(spdlog::stderr_logger_st("memtrace"));
  spdlog::set_pattern("memtrace: %l: %v");
  try {
    return body();
  } catch (const std::exception& error) {
    log_error(error);
    return kExitFailure;
  }
}

void enable_debug_log() {
  spdlog::set_level(spdlog::level::debug);
  spdlog::set_pattern("memtrace: %l: [%T.%e %P] %v");
}

void log_debug(const std::string& text) { spdlog::debug(text); }

void log_warning(const std::string& text) { spdlog::warn(text); }

void log_error(const std::exception& error) { spdlog::error(explain(error)); }

std::string explain(const std::exception& error) {
  const auto* user_error = dynamic_cast<const UserError*>(&error);
  return error.what() + (user_error != nullptr ? "\n  To mend it, " + user_error->remedy() + "." : "");
}

}  // namespace memtrace
