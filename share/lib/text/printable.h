// Keeps names from the user's program as plain text on a terminal and in a shell command.
#pragma once

#include <string>
#include <string_view>

namespace memtrace::text {

// Control characters become \xNN. Text longer than `limit` bytes loses its middle.
std::string printable(std::string_view text, std::size_t limit = 4096);

std::string shell_word(std::string_view text);

std::string_view trimmed(std::string_view text);

}  // namespace memtrace::text
