// Whether a job's file is still being written. Only `ended` shows in the file: the rest is found out as it is read.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace {

enum class Collection : std::uint8_t { unknown, running, dead, ended };
inline constexpr std::array kCollectionNames{"unknown", "running", "dead", "ended"};
constexpr const auto& names_of(Collection /*any*/) { return kCollectionNames; }

}  // namespace memtrace
