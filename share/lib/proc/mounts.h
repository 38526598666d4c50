// The file systems in RAM that a process sees.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace memtrace::proc {

// Each one's device by its folder, from `mountinfo`. Those that are read-only, and the kernel's own, are left out.
std::map<std::string, std::uint64_t> parse_ram_mounts(std::string_view text);

// The bytes of all of the node's files in RAM and shared segments. It takes one system call.
std::int64_t shared_ram();

}  // namespace memtrace::proc
