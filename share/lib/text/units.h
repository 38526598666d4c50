// Sizes and times as people type and read them. The parsers throw UserError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memtrace::text {

// `512K`, `16Mi`, `1.5GiB`, `12 GB` or `4096`. K, M, G and T alone are binary, as in Slurm.
std::int64_t parse_size(std::string_view text);
// The same, but refuses one so small that its unit must have been left off.
std::int64_t parse_memory_limit(std::string_view text);

// `20ms`, `90`, `1h30m`, `2 days`, `01:30:00` or `2-12:00:00`, in seconds.
double parse_time(std::string_view text);

// The whole text as a decimal integer.
std::optional<std::int64_t> to_integer(std::string_view text);

std::string format_size(std::int64_t bytes);
std::string format_time(double seconds);
std::string format_count(std::int64_t count);

// "1 rank", "4 ranks".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace memtrace::text
