#include "share/lib/os/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "share/lib/os/process.h"
#include "share/lib/text/user_error.h"

namespace memtrace::os {

int guarded_main(const std::function<int()>& body) {
  const auto colour = wants_colour(STDERR_FILENO) ? spdlog::color_mode::always : spdlog::color_mode::never;
  spdlog::set_default_logger(spdlog::stderr_color_st("memtrace", colour));
  spdlog::set_pattern("memtrace: %^%l%$: %v");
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

bool is_terminal(int descriptor) {
  return isatty(descriptor) != 0 && environment_value("TERM").value_or("dumb") != "dumb";
}

bool wants_colour(int descriptor) { return is_terminal(descriptor) && !environment_value("NO_COLOR"); }

std::string explain(const std::exception& error) {
  const auto* user_error = dynamic_cast<const UserError*>(&error);
  return error.what() + (user_error != nullptr ? "\n  To mend it, " + user_error->remedy() + "." : "");
}

}  // namespace memtrace::os
