// Looks at the room that is left on a rank's node, as often as it could run out, and at once if the kernel says so.
#pragma once

#include "agent/history/rank_record.h"
#include "agent/watch/danger_sense.h"
#include "share/lib/proc/room.h"

namespace memtrace::agent {

class DangerWatch {
 public:
  DangerWatch(RankRecord& record, const proc::LimitProbe& probe, std::int64_t ranks);

  // What the job has on the node, at a reading. Only that shows a limit that the kernel does not know of.
  void hear_of_job(Bytes on_node) { job_ = on_node; }

  // Looks, if that is due.
  DangerSense::Order work(double now_s);
  [[nodiscard]] double next_s() const { return looked_s_ + wait_s_; }
  // Invalid if the kernel has none.
  [[nodiscard]] const os::Descriptor& signal() const { return gauge_.signal(); }

  // Whether a helper that is started now could take what the job needs.
  [[nodiscard]] bool is_tight() const;

  // After the rank's end is known.
  void finish();

 private:
  [[nodiscard]] Danger read() const;
  void find_neighbours(double now_s);

  RankRecord& record_;
  const proc::LimitProbe& probe_;
  proc::RoomGauge gauge_;
  DangerSense sense_;
  Bytes job_ = 0;
  double looked_s_ = 0;
  double wait_s_ = 0;
  double cost_s_ = 0;
  double next_limits_s_ = 0;
  double next_neighbours_s_ = 0;
  std::optional<double> deaf_until_s_;
};

}  // namespace memtrace::agent
