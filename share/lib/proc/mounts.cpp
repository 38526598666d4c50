#include "share/lib/proc/mounts.h"

#include <sys/sysinfo.h>
#include <sys/sysmacros.h>

#include <sstream>

namespace memtrace::proc {

std::map<std::string, std::uint64_t> parse_ram_mounts(std::string_view text) {
  std::map<std::string, std::uint64_t> mounts;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::string skipped;
    std::string folder;
    std::string options;
    unsigned major = 0;
    unsigned minor = 0;
    char colon = 0;
    std::istringstream(line) >> skipped >> skipped >> major >> colon >> minor >> skipped >> folder >> options;
    for (std::size_t space = 0; (space = folder.find("\\040", space)) != std::string::npos;)
      folder.replace(space, 4, " ");
    if (folder == "/") folder.clear();
    mounts.erase(folder);  // a later mount hides it
    const bool is_in_ram = line.find(" - tmpfs ") != std::string::npos;
    const bool is_kernels = folder == "/dev" || folder.starts_with("/sys/") || folder.starts_with("/proc/");
    if (is_in_ram && !is_kernels && options.starts_with("rw")) mounts[folder] = makedev(major, minor);
  }
  return mounts;
}

std::int64_t shared_ram() {
  struct sysinfo system {};
  return sysinfo(&system) == 0 ? static_cast<std::int64_t>(system.sharedram * system.mem_unit) : 0;
}

}  // namespace memtrace::proc
