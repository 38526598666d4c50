// All that an agent reads beside its rank's memory. One agent of each node also reads the node and its devices,
// into its own rank's record. When that rank ends, another takes over.
#pragma once

#include "agent/telemetry/device_watch.h"
#include "agent/telemetry/node_load.h"
#include "agent/telemetry/rank_load.h"

namespace memtrace::agent {

class Telemetry {
 public:
  Telemetry(const wire::Launch& launch, const fs::path& job_folder, RankWatch& watch);

  // Returns when it next has work. `drivers` are those that any of the node's ranks uses.
  double work(double now_s, std::uint32_t drivers);
  // Brings the rank's tables up to date.
  void publish();
  // Its record then has figures that no other rank has.
  [[nodiscard]] bool has_watched_node() const { return has_watched_node_; }
  void finish(std::uint32_t drivers);

 private:
  struct NodeRole {
    os::Descriptor lock;
    NodeLoad load;
    DeviceWatch devices;
  };

  void follow_node(double now_s, std::uint32_t drivers);

  const wire::Launch& launch_;
  fs::path lock_path_;
  RankRecord& record_;
  std::optional<RankLoad> rank_;
  std::optional<NodeRole> node_;
  bool has_watched_node_ = false;
  double next_reading_s_ = 0;
  double next_try_s_ = 0;
};

}  // namespace memtrace::agent
