#include "agent/account/area_roles.h"

#include "runtime/layout/ledger_layout.h"

namespace memtrace::agent {
namespace {

constexpr std::uint64_t kLargestGuard = 1 << 20;
constexpr std::uint64_t kArenaBytes = 64 << 20;

bool is_ours(std::string_view path) {
  return path.find(layout::kLedgerSuffix) != std::string_view::npos ||
         path.find("/libmemtrace") != std::string_view::npos;
}

bool is_unnamed(const proc::Area& area) { return area.path.empty() || area.path.starts_with("[anon:"); }

bool is_segment(const proc::Area& area, const std::set<std::uint64_t>& ram_devices) {
  const std::string_view path = area.path;
  return ram_devices.contains(area.device) || path.starts_with("/dev/") || path.starts_with("/SYSV") ||
         path.starts_with("/memfd:") || path.starts_with("[anon_shmem") || path.starts_with("anon_inode:");
}

// Zeroed data follows its file's, a thread's stack its guard, and an arena is the used start of an aligned reservation.
AreaRole role_of_unnamed(const std::vector<proc::Area>& areas, std::size_t index,
                         const std::vector<AreaRole>& earlier) {
  const proc::Area& area = areas[index];
  if (area.set_apart) return AreaRole::anonymous;
  const proc::Area* after =
      index + 1 < areas.size() && areas[index + 1].start == area.end ? &areas[index + 1] : nullptr;
  const bool has_rest = after != nullptr && after->permissions == "---p" && after->end % kArenaBytes == 0;
  if (area.start % kArenaBytes == 0 && area.permissions == "rw-p" && (has_rest || area.end % kArenaBytes == 0))
    return AreaRole::arena;
  if (index == 0 || areas[index - 1].end != area.start) return AreaRole::anonymous;
  const proc::Area& before = areas[index - 1];
  if (is_ours(before.path) && before.permissions == "rw-p") return AreaRole::zeroed_data;
  if (earlier.back() == AreaRole::module && before.permissions[1] == 'w') return AreaRole::zeroed_data;
  const bool is_guard =
      is_unnamed(before) && before.permissions == "---p" && before.end - before.start <= kLargestGuard;
  return is_guard ? AreaRole::thread_stack : AreaRole::anonymous;
}

}  // namespace

std::vector<AreaRole> roles_of(const std::vector<proc::Area>& areas, const std::set<std::uint64_t>& ram_devices) {
  std::set<std::string_view> modules;
  for (const proc::Area& area : areas) {
    if (area.permissions[2] == 'x' && !is_unnamed(area)) modules.insert(area.path);
  }
  std::vector<AreaRole> roles;
  roles.reserve(areas.size());
  for (const proc::Area& area : areas) {
    const std::string_view path = area.path;
    roles.push_back(is_unnamed(area)                                       ? role_of_unnamed(areas, roles.size(), roles)
                    : path == "[heap]"                                     ? AreaRole::main_heap
                    : path.starts_with("[stack")                           ? AreaRole::main_stack
                    : is_ours(path)                                        ? AreaRole::ours
                    : modules.contains(path) && area.permissions[3] != 's' ? AreaRole::module
                    : is_segment(area, ram_devices)                        ? AreaRole::segment
                                                                           : AreaRole::data_file);
  }
  return roles;
}

bool has_zeroed_data(const std::vector<proc::Area>& areas, const std::vector<AreaRole>& roles, std::size_t index) {
  if (index == 0 || index >= areas.size()) return false;
  const proc::Area& before = areas[index - 1];
  return roles[index] == AreaRole::zeroed_data ||
         (roles[index] == AreaRole::main_heap && roles[index - 1] == AreaRole::module && before.permissions[1] == 'w' &&
          before.end == areas[index].start);
}

}  // namespace memtrace::agent
