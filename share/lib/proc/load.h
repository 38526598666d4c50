// Reads the kernel's figures of load from the text of /proc's files.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace memtrace::proc {

struct ProcessStat {
  std::string name;
  double cpu_s = 0;
  double reaped_cpu_s = 0;      // of the children that it has waited for
  std::int64_t start_tick = 0;  // tells it from a later process with its pid
  std::int64_t virtual_size = 0;
  std::int64_t resident = 0;
  std::int64_t core = 0;  // that it last ran on
  std::int64_t minor_faults = 0;
};
// Of /proc/PID/stat. Null if the process has gone.
std::optional<ProcessStat> parse_stat(std::string_view text);

// The numbers that follow one another at the start of the text.
std::vector<std::int64_t> numbers_in(std::string_view text, std::size_t most);

// Of /proc/PID/io or /proc/meminfo, in bytes where the kernel gives kB.
std::optional<std::int64_t> parse_field(std::string_view text, std::string_view name);

struct Interface {
  std::string_view name;
  std::int64_t received;
  std::int64_t sent;
};
// Of /proc/net/dev.
std::vector<Interface> parse_interfaces(std::string_view text);

}  // namespace memtrace::proc
