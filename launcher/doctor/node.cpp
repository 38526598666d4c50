// What memtrace needs of the node itself: its kernel, and room for ledgers.
#include <fmt/core.h>
#include <gnu/libc-version.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "launcher/doctor/checks.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {

Diagnosis check_node() {
  constexpr std::int64_t kLedgerBytes = 22 << 20;
  utsname names{};
  uname(&names);
  const std::string system = fmt::format("Linux {} with glibc {}", names.release, gnu_get_libc_version());
  const fs::path folder = job::user_folder();
  struct statvfs space {};
  os::checked(statvfs(folder.c_str(), &space), "cannot read " + folder.string());
  const auto room = static_cast<std::int64_t>(space.f_bavail * space.f_frsize);
  const std::string place = folder.parent_path();
  if (space.f_blocks != 0 && room < kLedgerBytes) {
    return {Diagnosis::fault,
            fmt::format("{} has {} free, and a rank's ledger may need {}", place, text::format_size(room),
                        text::format_size(kLedgerBytes)),
            "remove what earlier jobs left there, or have it made larger"};
  }
  if (place != "/dev/shm") {
    return {Diagnosis::note, fmt::format("{}. /dev/shm cannot be used, so ledgers go to {}", system, place),
            "point TMPDIR at a local file system, not a shared one"};
  }
  if (!fs::exists(fmt::format("/proc/self/task/{}/children", getpid()))) {
    return {Diagnosis::fault,
            system +
                " does not list a process's children, so an attach does not find a program under a script or in a "
                "container",
            "attach with the program's own --pid or --name"};
  }
  return {Diagnosis::ok,
          space.f_blocks == 0 ? system : fmt::format("{}, and {} free in {}", system, text::format_size(room), place)};
}

}  // namespace memtrace::cli
