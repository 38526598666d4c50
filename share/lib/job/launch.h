// Prepares one rank's collection and starts its helpers. The supervisor and a preloaded runtime both come here.
#pragma once

#include "share/lib/job/job_folder.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

// The descriptors that an agent or the aggregator is started with.
constexpr int kControlDescriptor = 0;
constexpr int kJobLockDescriptor = 3;
constexpr int kRankLockDescriptor = 4;

// `memtrace --for-summary FILE DIRECTORY [RULES...]` prints a job's summary as its rank would, in that directory.
constexpr std::string_view kForSummary = "--for-summary";

// In the job's folder: a link to the output, for whoever comes upon the collection later.
constexpr const char* kOutputLink = "output";

// Makes the output's path absolute. `variables` are the job's. On rank 0, and on any rank with no supervisor, throws
// UserError if it cannot be written.
wire::Launch plan_launch(const wire::Settings& settings, const Identity& identity,
                         const std::vector<std::string>& command, bool supervised,
                         const os::Environment& variables = os::own_environment());

// Whether --ranks and --nodes choose this rank. If they leave out rank 0, that still starts the aggregator.
bool is_chosen(const wire::Launch& launch);

// On rank 0: whether only the aggregator can learn that no rank was chosen. It then has the rank's standard error.
bool may_choose_no_rank(const wire::Launch& launch);

class PreparedRank {
 public:
  // `key` is the same on all of the collection's ranks.
  PreparedRank(wire::Launch launch, const std::string& key);

  // Where the runtime is to keep its ledgers.
  [[nodiscard]] fs::path folder() const { return job_folder_.rank_folder(launch_.rank()); }
  [[nodiscard]] int job_lock() const { return job_folder_.descriptor().get(); }
  [[nodiscard]] const JobFolder& job_folder() const { return job_folder_; }

  // Once it has started one: a socket that closes when that ends.
  [[nodiscard]] const os::Descriptor& aggregator() const { return aggregator_; }

  // Starts the agent that watches `pid` and, beside rank 0 of a run, the aggregator. Returns the socket to the agent.
  os::Descriptor start_helpers(int pid);

 private:
  wire::Launch launch_;
  JobFolder job_folder_;
  os::Descriptor rank_lock_;
  os::Descriptor aggregator_;
};

// Returns the socket on which it tells of each commit.
os::Descriptor start_aggregator(const wire::Launch& launch, const JobFolder& folder);

// In a helper: becomes a daemon, and reads what it was started for.
wire::Launch accept_launch(const os::Descriptor& control);

}  // namespace memtrace::job
