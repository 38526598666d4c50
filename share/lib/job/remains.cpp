#include "share/lib/job/remains.h"

#include <sys/stat.h>

#include <algorithm>

#include "share/lib/os/log.h"
#include "share/lib/proc/proc.h"
#include "share/lib/protocol/codec.h"

namespace memtrace::job {
namespace {

std::uint64_t inode_of(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

void write_remains(const fs::path& rank_folder, const wire::Launch& launch, const proc::ControlGroups& groups) try {
  wire::Remains remains;
  *remains.mutable_launch() = launch;
  for (const fs::path& group : groups.killed_together()) {
    wire::Remains::KillCount& count = *remains.add_counts();
    count.set_file(groups.events_file(group));
    count.set_folder(inode_of(group));
    count.set_kills(proc::field_in(groups.events_file(group), "oom_kill").value_or(INT64_MAX));
  }
  os::replace_file(rank_folder / kRemainsFile, remains.SerializeAsString());
} catch (const std::exception& error) {
  os::log_debug(error.what());
}

// A program that was attached to stops recording by itself, and may run for weeks.
bool Orphan::still_runs() const {
  const std::string ledgers = (folder.parent_path().filename() / folder.filename() / "").string();
  return !remains.launch().attached() &&
         proc::ProcessProbe(remains.launch().pid()).read("maps").find(ledgers) != std::string::npos;
}

bool Orphan::was_killed_with_group() const {
  for (const wire::Remains::KillCount& count : remains.counts()) {
    const fs::path file = count.file();
    if (inode_of(file.parent_path()) == count.folder()) return proc::field_in(file, "oom_kill") > count.kills();
  }
  return false;
}

std::vector<Orphan> orphans_in(const fs::path& job_folder) {
  const JobFolder job(job_folder, {});
  std::vector<int> ranks = job.ranks().without_agent;
  std::ranges::sort(ranks);
  std::vector<Orphan> orphans;
  for (const int rank : ranks) {
    const fs::path folder = job.rank_folder(rank);
    auto remains = protocol::parse<wire::Remains>(os::read_file(folder / kRemainsFile));
    if (remains && remains->launch().job().command_size() > 0) orphans.push_back({folder, std::move(*remains)});
  }
  return orphans;
}

os::Command recovery_command(const fs::path& job_folder, const char* when) {
  return {os::installed("libexec/memtrace/memtrace"), {std::string(kForRecovery), job_folder, when}, {-1, -1, -1}};
}

}  // namespace memtrace::job
