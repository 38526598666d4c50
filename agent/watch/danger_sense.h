// Decides when a node is in danger of running out of memory, when a rank's figures must be rescued, and when to look
// again. It has no clock and reads no file.
#pragma once

#include <cmath>

#include "share/lib/profile/tables.h"

namespace memtrace::agent {

class DangerSense {
 public:
  // `fillers` is how many processes could take memory at once.
  DangerSense(std::int64_t ranks, std::int64_t fillers);

  enum class Order : std::uint8_t {
    none,
    rescue,  // put the rank's figures where they outlive it
    alarm,   // and have the job file committed: the room is smaller than ever
  };
  // `row` is the rank's table of dangers.
  Order look(Danger now, std::vector<Danger>& row);

  // After a look that took that much CPU time.
  [[nodiscard]] double wait_s(double cost_s) const;

 private:
  double rate_until(const Danger& now);
  Order order_for(const Danger& now);

  double send_period_s_;
  double fastest_fill_;
  std::optional<Danger> last_;
  Danger anchor_;                  // a second or so before
  double slow_rate_ = 0;           // up to that
  std::optional<Danger> rescued_;  // in this spell of danger
  Bytes least_room_ = INT64_MAX;   // at an alarm
  double spare_rescues_;
};

}  // namespace memtrace::agent
