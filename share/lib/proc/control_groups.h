// A process's memory control groups, of either version, and the figures in their files.
#pragma once

#include "share/lib/os/files.h"
#include "share/lib/profile/columns.h"

namespace memtrace::proc {

// A file of the kernel's that holds one number.
std::optional<std::int64_t> number_in(const fs::path& file);
// The first word after `name`, on the line that starts with it.
std::optional<std::int64_t> field_in(const std::string& text, std::string_view name);
std::optional<std::int64_t> field_in(const fs::path& file, std::string_view name);

struct LimitedGroup {
  fs::path folder;
  Bytes limit;
};

class ControlGroups {
 public:
  // `root` is where /proc and /sys are.
  explicit ControlGroups(std::int64_t pid, const fs::path& root = "/");

  [[nodiscard]] bool is_version_2() const { return version_2_; }
  // The process's own, then those above it.
  [[nodiscard]] const std::vector<fs::path>& folders() const { return folders_; }

  // Those whose limit can be the first to be reached: the outermost first, and each tighter than the one before.
  // `with_throttle` takes memory.high as a limit too.
  [[nodiscard]] std::vector<LimitedGroup> limited(bool with_throttle = false) const;

  // What the kernel can drop.
  [[nodiscard]] Bytes page_cache(const fs::path& folder) const;
  [[nodiscard]] std::optional<Bytes> charged(const fs::path& folder) const;

  // Its line `oom_kill` counts kills, from Linux 4.13 on.
  [[nodiscard]] fs::path events_file(const fs::path& folder) const;

  // If the kernel ends a whole group for want of memory: that group, and those above it up to the tightest limit.
  [[nodiscard]] std::vector<fs::path> killed_together() const;

 private:
  bool version_2_ = true;
  std::vector<fs::path> folders_;
};

}  // namespace memtrace::proc
