// The private folder in which a job's processes on one node meet: /dev/shm/memtrace-UID/KEY/rank-N/.
// Whoever uses a folder holds a flock on it, so a folder that nobody holds is left over, however its job ended.
#pragma once

#include "share/lib/job/identity.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::job {

// In a rank's folder: a link whose text is the pid that its agent watches.
constexpr const char* kWatchedPidLink = "pid";

// There too, for a process that cannot see that folder: a link to the one that has its settings and ledgers.
constexpr const char* kLedgersLink = "ledgers";

// Beside the jobs' folders: small files that outlive them.
constexpr std::string_view kMarkerPrefix = "note-";

// The parent of this user's job folders, which it makes if need be.
fs::path user_folder();
bool is_in_use(const fs::path& path);
// With any ledgers that are in it.
void remove_if_unused(const fs::path& path);

class JobFolder {
 public:
  // Makes or joins the folder, and has those that killed jobs left recovered and removed.
  static JobFolder join(const std::string& key, const fs::path& parent = user_folder());

  // For a helper that was handed the lock.
  JobFolder(fs::path path, os::Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  JobFolder(JobFolder&&) = default;
  // The last process to leave removes the folder or, if an agent was killed, starts its recovery.
  ~JobFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const os::Descriptor& descriptor() const { return lock_; }
  [[nodiscard]] fs::path rank_folder(int rank) const;

  // Makes the rank's folder. The lock that it returns is held for as long as the rank has an agent.
  [[nodiscard]] os::Descriptor add_rank(int rank) const;

  struct Ranks {
    std::vector<int> with_agent;
    std::vector<int> without_agent;
  };
  [[nodiscard]] Ranks ranks() const;

  // Has a file elsewhere removed together with the folder.
  void remove_with_folder(const fs::path& file) const;

 private:
  fs::path path_;
  os::Descriptor lock_;
};

// True for one of the job's processes on this node, so that each does not print the same message.
bool first_on_node_to_say(const Identity& identity, std::string_view message);

// A script may run memtrace several times in each rank. Gives the Nth run of every rank a key of its own.
std::string key_of_this_run(const Identity& identity, int pid);

}  // namespace memtrace::job
