// Hears the monitor of each driver. A monitor is a process of its own, since a vendor's library may hang or crash.
#pragma once

#include <span>

#include "agent/history/rank_record.h"
#include "runtime/layout/drivers.h"
#include "share/lib/os/descriptor.h"

namespace memtrace::agent {

class DeviceWatch {
 public:
  DeviceWatch(const wire::Settings& settings, RankRecord& record,
              std::span<const layout::DriverFacts> known = layout::kDrivers)
      : settings_(settings), record_(record), known_(known) {}

  // Starts the monitors of these drivers, and takes what they have sent. One that the job does not use may be absent.
  void follow(std::uint32_t drivers, std::uint32_t in_use, double now_s);
  // Until each has answered once.
  void wait(double deadline_s);

 private:
  struct Monitor {
    os::Descriptor socket;  // closed once it has failed
    double heard_s = 0;
    bool has_answered = false;
    bool is_expected = false;
  };

  void hear(layout::Driver driver, Monitor& monitor, double now_s);
  void give_up(layout::Driver driver, Monitor& monitor, const std::string& problem);
  void take(layout::Driver driver, const wire::DeviceReadings::Device& reading, double time_s);

  const wire::Settings& settings_;
  RankRecord& record_;
  std::span<const layout::DriverFacts> known_;
  std::map<layout::Driver, Monitor> monitors_;
};

}  // namespace memtrace::agent
