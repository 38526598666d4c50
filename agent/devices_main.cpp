// memtrace-devices DRIVER: reads one driver's devices for an agent, which is on standard input, until that goes.
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/monitors/monitor.h"
#include "runtime/layout/drivers.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/daemon.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/log.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

constexpr double kShortestPeriodS = 0.05;
constexpr double kLongestPeriodS = 1;
constexpr double kMonitorPacing = 100;

struct Opener {
  layout::Driver driver;
  Monitor (*open)() = nullptr;
};

constexpr std::array kOpeners{Opener{layout::Driver::cuda, open_nvml}, Opener{layout::Driver::ascend, open_dcmi},
                              Opener{layout::Driver::hip, open_rocm_smi}, Opener{layout::Driver::opencl},
                              Opener{layout::Driver::level_zero, open_sysman}};
static_assert(layout::follows_drivers(kOpeners), "each row of kDrivers needs its monitor here");

Monitor open_monitor(std::string_view driver) {
  for (const Opener& opener : kOpeners) {
    if (opener.open != nullptr && driver == layout::facts_of(opener.driver).name) return opener.open();
  }
  throw UserError("this helper is not for running by hand", "use the memtrace command");
}

int monitor(std::string_view driver) {
  const os::Descriptor agent(STDIN_FILENO);
  os::become_daemon(STDERR_FILENO + 1);
  os::yield_to_the_job();
  // Even while the vendor's library hangs.
  std::thread([] {
    char ignored = 0;
    _exit(read(STDIN_FILENO, &ignored, 1) == 0 ? 0 : os::kExitFailure);
  }).detach();
  wire::DeviceReadings readings;
  try {
    const Monitor read_devices = open_monitor(driver);
    for (const double began_s = os::now_s();; readings.Clear()) {
      const double cpu_s = os::thread_cpu_s();
      readings.set_time_s(os::now_s());
      read_devices(readings);
      agent.send(readings.SerializeAsString());
      const double period_s = std::clamp((os::now_s() - began_s) / 128, kShortestPeriodS, kLongestPeriodS);
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::clamp(kMonitorPacing * (os::thread_cpu_s() - cpu_s), period_s, 5.0)));
    }
  } catch (const MonitorError& error) {
    readings.set_problem(error.what());
    readings.set_is_absent(error.is_absent);
    agent.send(readings.SerializeAsString());
  }
  return 0;
}

}  // namespace
}  // namespace memtrace::agent

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&] { return memtrace::agent::monitor(argc == 2 ? argv[1] : ""); });
}
