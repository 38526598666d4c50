#include "share/lib/proc/namespaces.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "share/lib/os/root.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/units.h"

namespace memtrace::proc {

fs::path root_of(std::int64_t pid) {
  const fs::path root = fmt::format("/proc/{}/root", pid);
  return access(root.c_str(), X_OK) == 0 ? root : "/";
}

fs::path mapped_file(std::int64_t pid, const fs::path& path) {
  const fs::path inside = os::within(root_of(pid), path);
  return access(inside.c_str(), F_OK) == 0 ? inside : path;
}

std::int64_t inner_pid(std::int64_t pid) {
  std::int64_t inner = pid;
  for_each_field(ProcessProbe(pid).read("status"), [&](std::string_view name, std::string_view value) {
    if (name == "NSpid") inner = text::to_integer(value.substr(value.rfind('\t') + 1)).value_or(pid);
  });
  return inner;
}

std::int64_t inner_uid(std::int64_t pid) {
  const std::string map = ProcessProbe(pid).read("uid_map");
  // In our own namespace, it maps to the parent's users instead of to ours.
  std::istringstream ranges(map == ProcessProbe(getpid()).read("uid_map") ? "" : map);
  const std::int64_t uid = geteuid();
  for (std::int64_t inner = 0, outer = 0, count = 0; ranges >> inner >> outer >> count;) {
    if (uid >= outer && uid < outer + count) return inner + uid - outer;
  }
  return uid;
}

std::vector<std::int64_t> tree_of(std::int64_t pid) {
  std::vector<std::int64_t> found{pid};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const std::int64_t child : ProcessProbe(found[next]).children()) found.push_back(child);
  }
  return found;
}

std::optional<std::int64_t> outer_pid(std::int64_t ancestor, std::uint64_t pid_namespace, std::int64_t inner) {
  if (pid_namespace == own_pid_namespace()) return inner;
  for (const std::int64_t pid : tree_of(ancestor)) {
    struct stat status {};
    if (stat(fmt::format("/proc/{}/ns/pid", pid).c_str(), &status) == 0 && status.st_ino == pid_namespace &&
        inner_pid(pid) == inner)
      return pid;
  }
  return std::nullopt;
}

}  // namespace memtrace::proc
