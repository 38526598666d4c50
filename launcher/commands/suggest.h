// Finds what a mistyped word was meant to be.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace memtrace::cli {

// Null if none is near.
std::optional<std::string> nearest_word(std::string_view typed, const std::vector<std::string>& known);

}  // namespace memtrace::cli
