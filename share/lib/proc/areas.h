// A process's address space, area by area, from `maps` or `smaps`.
#pragma once

#include <string>
#include <vector>

#include "share/lib/os/descriptor.h"

namespace memtrace::proc {

// Sizes are bytes, and are 0 when read from `maps`.
struct Area {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string permissions;
  std::string path;
  std::int64_t rss = 0;
  std::int64_t pss = 0;
  std::int64_t anonymous = 0;
  std::int64_t swap = 0;
  std::int64_t huge = 0;   // transparent huge pages, which are in its RSS, and reserved ones, which are not
  bool set_apart = false;  // from forks or from core dumps, as memtrace's tables are
  std::string flags{};     // the kernel's two-letter VmFlags
};

std::vector<Area> parse_areas(std::string_view text);

// The bytes of the range whose pages are in RAM, from the process's `pagemap`.
std::int64_t resident_in(const os::Descriptor& pagemap, std::uint64_t start, std::uint64_t end);

}  // namespace memtrace::proc
