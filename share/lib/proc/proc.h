// What the kernel says of one process, through /proc.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "share/lib/os/descriptor.h"

namespace memtrace::proc {

// Calls `visit` with the two parts of each line of the form `name: value`.
template <typename Visit>
void for_each_field(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) visit(line.substr(0, colon), line.substr(colon + 1));
  }
}

// Sizes are bytes.
struct MemoryStatus {
  std::int64_t rss = 0;
  std::int64_t high_water = 0;
  std::int64_t anonymous = 0;
  std::int64_t swap = 0;
  std::int64_t virtual_size = 0;
  std::int64_t virtual_peak = 0;
  std::int64_t files = 0;  // these two are parts of RSS
  std::int64_t segments = 0;
  std::int64_t page_tables = 0;
  std::int64_t huge_pool = 0;  // explicit huge pages, which are no part of RSS
};

struct ProcessStatus {
  std::string name;
  std::int64_t parent = 0;
  bool alive = false;
  std::optional<MemoryStatus> memory;  // absent while it exits, or once its first thread has
  std::int64_t threads = 1;
};

ProcessStatus parse_status(std::string_view text);

// What one walk over a process's pages found.
struct PageTotals {
  std::int64_t pss = 0;
  std::int64_t rss = 0;
  std::int64_t anonymous = 0;
  std::int64_t unshared = 0;  // that no other process maps
  std::optional<std::int64_t> file_pss{};
  std::optional<std::int64_t> segment_pss{};
  std::optional<std::int64_t> droppable_pss{};  // of files without code. Only `smaps` tells
};

// From `smaps_rollup`, or from `smaps` where the kernel has none.
std::optional<PageTotals> parse_page_totals(std::string_view text);

// Holds the process's folder open, so it never reads another process that is given the same pid.
class ProcessProbe {
 public:
  ProcessProbe() = default;
  // `root` is where /proc is.
  explicit ProcessProbe(std::int64_t pid, const std::filesystem::path& root = "/");

  // Cheap: about 15 µs.
  [[nodiscard]] ProcessStatus status() const;
  // Takes 10 ms for each resident GiB, and stalls the process's mmap meanwhile.
  [[nodiscard]] std::optional<PageTotals> page_totals() const;
  [[nodiscard]] std::vector<std::int64_t> children() const;

  // One of its files, or nothing.
  [[nodiscard]] std::string read(const std::string& name) const;
  [[nodiscard]] os::Descriptor open(const char* name) const;

 private:
  os::Descriptor folder_;
  os::Descriptor status_;
};

std::uint64_t own_pid_namespace();

}  // namespace memtrace::proc
