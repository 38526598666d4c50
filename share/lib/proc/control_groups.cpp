#include "share/lib/proc/control_groups.h"

#include <algorithm>
#include <sstream>

#include "share/lib/text/units.h"

namespace memtrace::proc {
namespace {

constexpr std::int64_t kAbsurdFigure = std::int64_t{1} << 50;  // version 1 has such a limit where there is none

}  // namespace

std::optional<std::int64_t> number_in(const fs::path& file) {
  return text::to_integer(os::read_file(file).value_or(""));
}

std::optional<std::int64_t> field_in(const std::string& text, std::string_view name) {
  const std::size_t line = ("\n" + text).find("\n" + std::string(name) + " ");
  std::string word;
  if (line != std::string::npos) std::istringstream(text.substr(line + name.size(), 64)) >> word;
  const auto number = text::to_integer(word);
  return number >= 0 && number < kAbsurdFigure ? number : std::nullopt;
}

std::optional<std::int64_t> field_in(const fs::path& file, std::string_view name) {
  return field_in(os::read_file(file).value_or(""), name);
}

// A container may show only the top of the path, so the folders that are missing are passed over.
ControlGroups::ControlGroups(std::int64_t pid, const fs::path& root) {
  std::optional<fs::path> path;
  std::istringstream lines(os::read_file(root / "proc" / std::to_string(pid) / "cgroup").value_or(""));
  for (std::string line; version_2_ && std::getline(lines, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
    version_2_ = controllers.find(",memory,") == std::string::npos;
    if (!version_2_ || controllers == ",,") path = fs::path(line.substr(second + 1)).relative_path();
  }
  const fs::path mount = root / (version_2_ ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
  for (; path; path = path->empty() ? std::nullopt : std::optional(path->parent_path())) {
    if (std::error_code ignored; fs::exists(mount / *path / "memory.stat", ignored)) folders_.push_back(mount / *path);
  }
}

std::vector<LimitedGroup> ControlGroups::limited(bool with_throttle) const {
  std::vector<LimitedGroup> groups;
  for (std::size_t index = folders_.size(); index-- > 0;) {
    const fs::path& folder = folders_[index];
    Bytes limit = number_in(folder / (version_2_ ? "memory.max" : "memory.limit_in_bytes")).value_or(kAbsurdFigure);
    if (with_throttle && version_2_) limit = std::min(limit, number_in(folder / "memory.high").value_or(limit));
    // Of equal limits the outer binds, as more processes share it.
    if (limit > 0 && limit < (groups.empty() ? kAbsurdFigure : groups.back().limit)) groups.push_back({folder, limit});
  }
  return groups;
}

Bytes ControlGroups::page_cache(const fs::path& folder) const {
  const std::string figures = os::read_file(folder / "memory.stat").value_or("");
  const std::string prefix = version_2_ ? "" : "total_";
  return field_in(figures, prefix + "active_file").value_or(0) +
         field_in(figures, prefix + "inactive_file").value_or(0);
}

std::optional<Bytes> ControlGroups::charged(const fs::path& folder) const {
  const auto bytes = number_in(folder / (version_2_ ? "memory.current" : "memory.usage_in_bytes"));
  return bytes >= 0 && bytes < kAbsurdFigure ? bytes : std::nullopt;
}

fs::path ControlGroups::events_file(const fs::path& folder) const {
  return folder / (version_2_ ? "memory.events" : "memory.oom_control");
}

std::vector<fs::path> ControlGroups::killed_together() const {
  const auto first = std::ranges::find_if(
      folders_, [](const fs::path& folder) { return number_in(folder / "memory.oom.group") == 1; });
  if (first == folders_.end()) return {};
  const std::vector<LimitedGroup> limits = limited();
  const auto tightest = limits.empty() ? first : std::ranges::find(folders_, limits.back().folder);
  return {first, std::max(first, tightest) + 1};
}

}  // namespace memtrace::proc
