// The library to inject and the folder for the ledger, where a process can see them. One in a container may see
// neither of ours, and then gets its own, in its /dev/shm, for as long as this lives.
#pragma once

#include "share/lib/job/launch.h"

namespace memtrace::agent {

class Inside {
 public:
  // Throws UserError if they are needed there, and it has no place for them.
  Inside(int pid, const job::PreparedRank& rank, bool needs_library);

  // By the process's names for them.
  [[nodiscard]] const fs::path& library() const { return library_; }
  [[nodiscard]] const fs::path& folder() const { return folder_; }

 private:
  fs::path library_;
  fs::path folder_;
  os::Descriptor place_;  // since /proc/PID/root goes with the process
  std::optional<job::JobFolder> own_folder_;
};

}  // namespace memtrace::agent
