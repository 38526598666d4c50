// Reads a text file that a user keeps for memtrace, such as frame rules or suppressions.
#pragma once

#include <string>

namespace memtrace::cli {

// Throws UserError.
std::string read_typed_file(const std::string& file);

}  // namespace memtrace::cli
