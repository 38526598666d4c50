// Applies ranks' updates to the model. It has no socket and no clock.
#pragma once

#include "aggregator/model/job.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

class Ingest {
 public:
  // A job without facts takes those of its first full state.
  explicit Ingest(Job& job) : job_(job) {}

  enum class Verdict {
    applied,
    repeated,     // the rank's end again, as its agent waits for an answer
    out_of_step,  // an update before it is missing, so the full state is needed
    refused,      // malformed, or of another job or run
    other_release,
  };
  struct Result {
    Verdict verdict;
    int rank;
    std::optional<wire::Answer> answer{};
    wire::Update::Urgency urgency = wire::Update::ROUTINE;
  };
  Result apply(const wire::FromNode& message);

 private:
  struct Stream {
    std::uint64_t incarnation = 0;
    std::optional<std::uint64_t> sequence;  // null while out of step
    double shift_s = 0;
    TreeImport import;
  };

  Verdict apply(const wire::Update& update, const wire::FromNode& message);
  void apply_changes(const wire::Update& update, Stream& stream, Rank& rank);

  Job& job_;
  std::unordered_map<int, Stream> streams_;
};

}  // namespace memtrace::aggregator
