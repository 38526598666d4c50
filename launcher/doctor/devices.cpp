// Asks each vendor's driver for its devices, through the helper that an agent uses.
#include <dlfcn.h>
#include <fmt/format.h>

#include "launcher/doctor/checks.h"
#include "runtime/layout/drivers.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

wire::DeviceReadings read_devices(const layout::DriverFacts& driver) {
  constexpr double kTimeoutS = 20;
  auto [ours, theirs] = os::Descriptor::packet_pair();
  const os::Child monitor({os::installed("libexec/memtrace/memtrace-devices"), {driver.name}, {theirs.get(), -1, -1}});
  theirs = {};
  const auto readings =
      ours.readable_by(os::now_s() + kTimeoutS) ? protocol::parse<wire::DeviceReadings>(ours.receive()) : std::nullopt;
  if (readings && (readings->is_absent() || readings->problem().empty())) return *readings;
  throw UserError(
      fmt::format("the {} driver's totals cannot be read: {}", driver.name,
                  readings ? readings->problem() : "its library crashed or did not answer"),
      fmt::format("try the vendor's own tool, {}, and tell an administrator if that fails too", driver.tool));
}

// Where the runtime looks for it.
void require_cupti() {
#ifdef MEMTRACE_CUDA_HOME
  for (const fs::path toolkit :
       {std::string(), os::environment_value("CUDA_HOME").value_or(""), {MEMTRACE_CUDA_HOME}}) {
    for (const char* folder : {"extras/CUPTI/lib64", "lib64", "lib"}) {
      for (const char* file : {"libcupti.so.13", "libcupti.so.12", "libcupti.so"}) {
        const fs::path path = toolkit.empty() ? file : toolkit / folder / file;
        if (dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr) return;
      }
    }
  }
  throw UserError("there is an NVIDIA device, but CUPTI cannot be loaded, so only the driver's totals are recorded",
                  "load the CUDA toolkit's module, or set CUDA_HOME");
#else
  throw UserError(
      "there is an NVIDIA device, but memtrace was built without CUDA, so only the driver's totals are recorded",
      "build memtrace again, with CUDA_HOME set");
#endif
}

}  // namespace

Diagnosis check_devices() {
  std::vector<std::string> found;
  for (const layout::DriverFacts& driver : layout::kDrivers) {
    if (driver.monitor == nullptr) continue;
    const wire::DeviceReadings readings = read_devices(driver);
    if (readings.devices().empty()) continue;
    if (driver.driver == layout::Driver::cuda) require_cupti();
    found.push_back(fmt::format("{}: {} ({})", driver.name, text::counted(readings.devices_size(), "device"),
                                readings.devices(0).name()));
  }
  if (found.empty())
    return {Diagnosis::note, "no NVIDIA, Ascend, AMD or Intel driver answers here. OpenCL is followed without one"};
  return {Diagnosis::ok, fmt::format("{}", fmt::join(found, "; "))};
}

}  // namespace memtrace::cli
