// Recovers a job that was killed with its memtrace: on the user's word, or by itself when its folder is found.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

#include "agent/salvage/salvage.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/publisher.h"
#include "launcher/commands/completion.h"
#include "launcher/commands/reading.h"
#include "share/lib/os/daemon.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

// In a rank's folder, once its ledgers are beside the job file.
constexpr const char* kSalvagedMarker = "salvaged";
// Writing a file takes ten times its size in memory. Beyond this, a later job leaves that to the user.
constexpr std::uintmax_t kSmallFileBytes = 2 << 20;

// Holds one job's folder against other recoveries, and removes it once all of its ranks are safe.
class FolderRecovery {
 public:
  explicit FolderRecovery(fs::path folder)
      : folder_(std::move(folder)), lock_(os::Descriptor::open(folder_ / job::kRecoveryLock, O_RDWR | O_CREAT)) {
    flock(lock_.get(), LOCK_EX);
    orphans_ = job::orphans_in(folder_);
  }

  // Null if nothing is left there.
  [[nodiscard]] const wire::Launch* launch() const {
    return orphans_.empty() ? nullptr : &orphans_.front().remains.launch();
  }

  // `anew` reads the ledgers even if that was done before, as the file may have been moved since. Returns the ranks.
  std::vector<int> salvage(const fs::path& file, bool anew) {
    std::vector<job::Orphan> dead;
    std::vector<int> ranks;
    for (const job::Orphan& orphan : orphans_) {
      if (orphan.still_runs() || (!anew && fs::exists(orphan.folder / kSalvagedMarker))) continue;
      dead.push_back(orphan);
      ranks.push_back(orphan.remains.launch().rank());
    }
    agent::salvage(dead, file);
    for (const job::Orphan& orphan : dead) os::create_marker(orphan.folder / kSalvagedMarker);
    return ranks;
  }

  void remove_if_done() const {
    const auto is_safe = [](const job::Orphan& orphan) { return fs::exists(orphan.folder / kSalvagedMarker); };
    if (launch() != nullptr && std::ranges::all_of(job::orphans_in(folder_), is_safe)) job::remove_if_unused(folder_);
  }

 private:
  fs::path folder_;
  os::Descriptor lock_;
  std::vector<job::Orphan> orphans_;
};

// The job's own file, wherever a taken name has put it, or else the first free name. Of runs that share a key, it is
// the one that began nearest to this rank.
std::pair<fs::path, bool> file_of(const wire::Launch& launch) {
  std::error_code ignored;
  std::map<double, fs::path> by_distance;
  for (int number = 0;; ++number) {
    const fs::path file = aggregator::numbered_name(launch.settings().output(), number);
    if (!fs::exists(file, ignored))
      return {by_distance.empty() ? file : by_distance.begin()->second, !by_distance.empty()};
    try {
      const JobFacts facts = aggregator::read_job_facts(file).facts;
      if (facts.key == launch.job().key())
        by_distance.try_emplace(std::abs(facts.started_unix_s - launch.job().started_unix_s()), file);
    } catch (const UserError&) {
      continue;  // not a job file
    }
  }
}

// By its key or, if it was killed before its first commit, by the name that its file was to have.
std::vector<fs::path> folders_for(const fs::path& file, const std::string& key) {
  std::vector<fs::path> folders;
  const fs::path parent = job::user_folder();
  for (const std::string& name : os::names_in(parent)) {
    const std::vector<job::Orphan> orphans = job::orphans_in(parent / name);
    if (orphans.empty()) continue;
    const wire::Launch& launch = orphans.front().remains.launch();
    std::error_code ignored;
    if (key.empty() ? fs::weakly_canonical(launch.settings().output(), ignored) == file : launch.job().key() == key)
      folders.push_back(parent / name);
  }
  return folders;
}

std::string recovery_result(const Report& report, const std::vector<int>& ranks, const std::string& file) {
  const std::string host = text::printable(os::host_name());
  const Collection collection = report.oom.aftermath.collection;
  const std::string rest = recovery_lines(hosts_to_recover(report.job, collection), file);
  if (!ranks.empty()) {
    return fmt::format("Recovered {} from the ledgers on {}. {}Next: memtrace oom {}\n{}", text::ranks_phrase(ranks),
                       host, collection == Collection::running ? "The rest of the job is still running. " : "",
                       text::shell_word(file), rest);
  }
  if (collection == Collection::running) return "Nothing to recover: the job is still running.\n" + rest;
  std::vector<std::string> others = hosts_to_recover(report.job, collection);
  if (others.empty()) return "Nothing to recover: no rank's ledgers are missing from the file.\n";
  std::erase(others, os::host_name());
  return fmt::format("Nothing to recover: no ledger of this job is left on {}.\n{}", host,
                     recovery_lines(others, file));
}

}  // namespace

int recover_command(const std::string& file) {
  std::error_code ignored;
  const fs::path path = fs::weakly_canonical(fs::absolute(file), ignored);
  std::string key = fs::exists(path, ignored) ? aggregator::read_job_facts(file).facts.key : "";
  const std::vector<fs::path> folders = folders_for(path, key);
  if (key.empty() && folders.empty()) {
    throw UserError(fmt::format("{} does not exist, and no killed job on {} was to write it", text::printable(file),
                                text::printable(os::host_name())),
                    "name the job's output, on a node that it ran on, as the user who ran it");
  }
  std::vector<int> ranks;
  for (const fs::path& folder : folders) {
    FolderRecovery recovery(folder);
    if (recovery.launch() == nullptr || (!key.empty() && recovery.launch()->job().key() != key)) continue;
    key = recovery.launch()->job().key();
    try {
      for (const int rank : recovery.salvage(path, true)) ranks.push_back(rank);
    } catch (const std::runtime_error& error) {
      throw UserError(error.what(),
                      "the ledgers are kept. Copy the file to a folder that you can write to, and name that");
    }
    complete_file({path, key, folder, true});
    recovery.remove_if_done();
  }
  if (folders.empty()) complete_file({path, key, {}, true});  // other nodes may have left theirs beside it
  std::ranges::sort(ranks);
  print(fs::exists(path, ignored) ? recovery_result(*load_report(file, {}), ranks, file)
                                  : "The job is still running, and has not written its file yet.\n");
  return 0;
}

void recover_folder(const std::string& folder, const std::string& when) {
  os::become_daemon(3);
  os::yield_to_the_job();
  FolderRecovery recovery(folder);
  if (recovery.launch() == nullptr) return;
  recovery.salvage(recovery.launch()->settings().output(), false);
  // A later job may be about to take the name of a file that the user has removed.
  const auto [file, exists] = file_of(*recovery.launch());
  if (when == job::kAsItEnds || (exists && fs::file_size(file) < kSmallFileBytes))
    complete_file({file, recovery.launch()->job().key(), folder, false});
  recovery.remove_if_done();
}

}  // namespace memtrace::cli
