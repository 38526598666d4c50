// What the rows of tables are made of.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "share/lib/profile/call_tree.h"

namespace memtrace {

using Bytes = std::int64_t;

inline constexpr const char* kBytes = "bytes";
inline constexpr const char* kBytesSquared = "bytes^2";
// A column of these is a moment, and moves with its clock. Likewise, a column of type FrameId follows its tree.
inline constexpr const char* kSeconds = "s";
inline constexpr const char* kDuration = "s elapsed";

}  // namespace memtrace
