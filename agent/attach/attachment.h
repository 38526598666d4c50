// One node's part in an attach: brings its ranks into a collection, and takes them out again.
#pragma once

#include "agent/attach/inside.h"

namespace memtrace::agent {

class Attachment {
 public:
  // A target that could not be attached to gets its problem.
  explicit Attachment(const wire::ToAttacher& request);

  // Returns once every agent has ended, or `command` has something to say or has gone. Passes on agents' warnings.
  void wait(const os::Descriptor& command);

  // Ends the recording, restores the processes, and waits until their data is stored.
  void detach();

  [[nodiscard]] std::vector<wire::Target> targets() const;

 private:
  struct Rank {
    wire::Target target;
    std::optional<job::PreparedRank> prepared;
    std::optional<Inside> inside;
    os::Descriptor agent;
  };

  void enter(const char* function);
  static void hear(Rank& rank);

  std::vector<Rank> ranks_;
};

}  // namespace memtrace::agent
