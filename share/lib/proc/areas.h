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
  std::int64_t huge = 0;     // transparent huge pages, which are in its RSS, and reserved ones, which are not
  bool set_apart = false;    // from forks or from core dumps, as memtrace's tables are
  std::string flags{};       // the kernel's two-letter VmFlags
  std::uint64_t offset = 0;  // these three are of its file
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t unshared = 0;  // that no other process maps
  std::int64_t locked = 0;
};

std::vector<Area> parse_areas(std::string_view text);

enum class Pages : std::uint8_t { present, unshared };  // the second needs Linux 4.2

// The bytes of the range whose pages are in RAM, from the process's `pagemap`.
std::int64_t resident_in(const os::Descriptor& pagemap, std::uint64_t start, std::uint64_t end,
                         Pages which = Pages::present);

}  // namespace memtrace::proc
