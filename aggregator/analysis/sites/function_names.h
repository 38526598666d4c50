// C++ names, with less of their template arguments.
#pragma once

#include <string>

namespace memtrace::analysis {

std::string without_template_arguments(std::string_view name);

// Drops the innermost template arguments first, and then the outer scopes, until it has at most `limit` bytes.
// The function's own name stays, even if it is longer.
std::string shortened(std::string_view name, std::size_t limit);

}  // namespace memtrace::analysis
