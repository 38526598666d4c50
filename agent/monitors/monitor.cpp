#include "agent/monitors/monitor.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace memtrace::agent {

VendorLibrary::VendorLibrary(std::initializer_list<const char*> files) {
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  throw MonitorError(fmt::format("{} was not found. Put its folder in LD_LIBRARY_PATH", *files.begin()), true);
}

void* VendorLibrary::find(const char* name) const { return dlsym(handle_, name); }

void VendorLibrary::check(std::string_view name, int status) {
  if (status == kMissing) throw MonitorError(fmt::format("it is too old to have {}", name));
  if (status != 0)
    throw MonitorError(fmt::format("{} failed with error {}", name, status),
                       name.ends_with("_init") || name.find("Init") != std::string_view::npos);
}

}  // namespace memtrace::agent
