// The lines of a file that a person typed, in any editor.
#pragma once

#include <string_view>
#include <vector>

namespace memtrace::text {

struct TypedLine {
  int number;
  std::string_view text;  // trimmed
};

// Leaves out a byte order mark, empty lines and comments. A comment begins with a # that is first or follows a blank.
std::vector<TypedLine> typed_lines(std::string_view text);

// Without one pair of single or double quotes around it.
std::string_view unquoted(std::string_view text);

}  // namespace memtrace::text
