// Prepares one rank's collection and starts its helpers. The supervisor and a preloaded runtime both come here.
#pragma once

#include "agent/job/job_folder.h"
#include "agent/protocol/wire.pb.h"

namespace memtrace {

// The descriptors that an agent or the aggregator is started with.
constexpr int kControlDescriptor = 0;
constexpr int kJobLockDescriptor = 3;
constexpr int kRankLockDescriptor = 4;

// Makes the output's path absolute. On rank 0, throws UserError if it cannot be written.
wire::Launch plan_launch(const wire::Settings& settings, const Identity& identity,
                         const std::vector<std::string>& command, bool supervised);

class PreparedRank {
 public:
  // `pid` stands for the rank, as in `identify`.
  PreparedRank(wire::Launch launch, const Identity& identity, int pid);

  // Where the runtime is to keep its ledgers.
  [[nodiscard]] fs::path folder() const { return job_folder_.rank_folder(launch_.rank()); }
  [[nodiscard]] int job_lock() const { return job_folder_.descriptor().get(); }

  // Starts the agent that watches `pid` and, beside rank 0, the aggregator. Returns the socket to the agent.
  Descriptor start_helpers(int pid);

 private:
  wire::Launch launch_;
  JobFolder job_folder_;
  Descriptor rank_lock_;
};

void start_aggregator(const wire::Launch& launch, const JobFolder& folder);

// In a helper: becomes a daemon, and reads what it was started for.
wire::Launch accept_launch(const Descriptor& control);

}  // namespace memtrace
