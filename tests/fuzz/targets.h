// Each feeds any bytes to one of our parsers, and throws std::logic_error if what it accepted is unsound.
// They return whether the bytes were accepted.
#pragma once

#include <string_view>

namespace memtrace::fuzz {

bool arguments(std::string_view bytes);
bool ledger(std::string_view bytes);
bool proc(std::string_view bytes);
bool stream(std::string_view bytes);

}  // namespace memtrace::fuzz
