// The one place where each executable logs to standard error and catches exceptions.
#pragma once

#include <exception>
#include <functional>
#include <string>

namespace memtrace::os {

constexpr int kExitFailure = 2;

int guarded_main(const std::function<int()>& body);

void enable_debug_log();
void log_debug(const std::string& text);
void log_warning(const std::string& text);
void log_error(const std::exception& error);

// One that can move its cursor.
bool is_terminal(int descriptor);
// On a terminal, unless NO_COLOR is set.
bool wants_colour(int descriptor);

// The cause and, on a second line, the remedy.
std::string explain(const std::exception& error);

}  // namespace memtrace::os
