// A few figures that a node's agents share in memory, so that they outlive any one of them.
#pragma once

#include <cstdint>

#include "agent/node/model_board.h"
#include "share/lib/os/files.h"
#include "share/lib/profile/resident.h"

namespace memtrace::agent {

class NodeSharedState {
 public:
  explicit NodeSharedState(const fs::path& job_folder);
  NodeSharedState(const NodeSharedState&) = delete;
  NodeSharedState& operator=(const NodeSharedState&) = delete;
  ~NodeSharedState();

  // Posts this rank's memory, and returns that of all the node's ranks, with shared pages once.
  std::int64_t post(const Resident& rank, double now_s, double valid_for_s);

  // Of the OOM kills that the kernel has counted between two readings, takes one that no other rank has.
  bool claim_oom_kill(std::int64_t before, std::int64_t after);

  // Posts the drivers that this rank uses, a bit for each, and returns those of all the node's ranks.
  std::uint32_t post_drivers(std::uint32_t drivers);

  ModelBoard& models();

  // This agent's number among the node's.
  [[nodiscard]] std::uint32_t slot() const { return slot_; }

  // When the leader last heard that the aggregator is storing what it is sent.
  void record_storing(double now_s);
  [[nodiscard]] double last_storing_s() const;

 private:
  struct Shared;
  Shared* shared_;
  std::uint32_t slot_;
  std::int64_t shared_rss_at_move_ = 0;
};

}  // namespace memtrace::agent
