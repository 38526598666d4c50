// The files in RAM that a rank has written. They count against its job's limit whether or not it has them open.
// The kernel does not say who wrote a file. So one is the rank's if it is new, is the user's, and either is open for
// writing in one of its processes or fits into what they have written meanwhile to anything but a disk.
#pragma once

#include <sys/stat.h>

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "agent/account/account.h"
#include "share/lib/os/files.h"
#include "share/lib/proc/proc.h"

namespace memtrace::agent {

class RamFiles {
 public:
  // The ranks of a node keep in `claims` which file is whose, so that each counts once.
  RamFiles(fs::path claims, int rank);

  struct Writers {
    std::vector<const proc::ProcessProbe*> processes;
    Bytes ever_mapped = 0;  // these two are of files in RAM, by their ledgers
    Bytes now_mapped = 0;
    Bytes segment_rss = 0;
  };

  // Ask at every reading. `need` is the rank's, by which a change is large or small.
  [[nodiscard]] bool is_due(double age_s, Bytes need);
  void scan(const Writers& writers, double age_s);
  // Between two scans of files that grow, what the rank writes counts as far as the node's files in RAM grow too.
  [[nodiscard]] bool may_have_grown() const { return is_growing_ && shared_ram_now_ > shared_ram_; }
  void follow_writes(const Writers& writers);

  // Without the pages that the rank has mapped, which are in its PSS.
  [[nodiscard]] Bytes resident(Bytes segment_rss) const;
  [[nodiscard]] Account account(Bytes segment_rss) const;

  // Those of the file systems in RAM, as that process sees them.
  const std::set<std::uint64_t>& devices(const proc::ProcessProbe& process);

 private:
  struct File {
    std::string path;
    Bytes bytes;
    std::int64_t changed_ns;
    bool is_open;
  };
  using Files = std::unordered_map<std::uint64_t, File>;  // by device and inode

  void consider(const std::string& path, const struct stat& status, bool is_open, Files& files) const;
  void find_open(const proc::ProcessProbe& process, Files& files) const;
  void walk(const os::Descriptor& folder, const std::string& path, int depth, Files& files, std::size_t& room) const;
  bool claim(const Files& files, const std::unordered_set<std::uint64_t>& mapped, Bytes& budget);
  void sum_up(const Files& files, const std::unordered_set<std::uint64_t>& mapped);

  fs::path claims_;
  int rank_;
  std::optional<std::map<std::string, std::uint64_t>> mounts_;
  std::set<std::uint64_t> devices_;

  std::unordered_map<std::uint64_t, Bytes> held_;
  std::unordered_set<std::uint64_t> was_mapped_;
  Account groups_;
  Bytes unmapped_ = 0;
  Bytes mapped_ = 0;
  Bytes segment_rss_ = 0;  // these four are as of the last scan
  Bytes then_mapped_ = 0;
  Bytes shared_ram_;
  std::optional<Bytes> written_;
  Bytes unspent_ = 0;
  Bytes shared_ram_now_ = 0;
  Bytes written_since_ = 0;
  bool is_growing_ = false;

  std::int64_t started_ns_;
  std::array<std::int64_t, 2> scanned_ns_;  // the last two scans, on the clock of files
  double scanned_s_ = 0;
  double cost_s_ = 0;
  double pacing_ = 0;
  double hurried_s_ = 0;
  bool is_hurried_ = false;
};

}  // namespace memtrace::agent
