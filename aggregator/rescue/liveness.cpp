#include "aggregator/rescue/liveness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "aggregator/store/job_file.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/job/remains.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/text/user_error.h"

namespace memtrace::aggregator {
namespace {

constexpr double kMissedBeats = 4;
// A file server's clock may differ from ours, so a beat is waited for unless the last is far older than that.
constexpr double kClocksApartS = 120;
constexpr int kBeatPollUs = 100'000;

fs::path rendezvous_beside(const fs::path& job_file, const Job& job) {
  return job::beside_output(job_file, job.facts.key, layout::kRendezvousFile);
}

// Runs may share a key, as those of a requeued job do. A job that is known only from a rank's ledgers may have begun
// before its own aggregator, so its end is compared.
bool is_of_later_run(const std::optional<wire::Rendezvous>& rendezvous, const Job& job) {
  if (!rendezvous) return false;
  double end_s = 0;
  for (const auto& [number, rank] : job.ranks) end_s = std::max<double>(end_s, rank.facts.end_s);
  return rendezvous->started_unix_s() > job.facts.started_unix_s + end_s;
}

// Only a file that is open makes NFS ask its server. Another user's cannot be opened.
std::optional<double> changed_at(const os::Descriptor& opened, const fs::path& path) {
  struct stat status {};
  if (!opened && errno == ENOENT) return std::nullopt;
  if ((opened ? fstat(opened.get(), &status) : lstat(path.c_str(), &status)) != 0) return std::nullopt;
  return static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
}

struct Beat {
  std::optional<double> unix_s;
  bool is_of_later_run;
};

// Ranks that have outlived the aggregator keep their spool up to date.
Beat last_beat(const fs::path& job_file, const Job& job) {
  const fs::path spool = job::spool_folder(job_file.parent_path(), job.facts.key);
  const auto spooled_s = changed_at(os::Descriptor::open(spool, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), spool);
  const fs::path path = rendezvous_beside(job_file, job);
  const os::Descriptor file = job::open_rendezvous(path);
  return {std::max(changed_at(file, path), spooled_s), is_of_later_run(job::read_rendezvous(file, job.facts.key), job)};
}

bool is_finished_now(const fs::path& job_file) try {
  return read_job_facts(job_file).finished;
} catch (const UserError&) {
  return false;
}

Collection by_heartbeat(const fs::path& job_file, const Job& job, Care care) {
  const Beat first = last_beat(job_file, job);
  if (first.is_of_later_run) return Collection::dead;
  if (!first.unix_s)
    return care == Care::watch && is_finished_now(job_file) ? Collection::running : Collection::unknown;
  const double age_s = os::unix_time_s() - *first.unix_s;
  if (care != Care::watch && age_s < 2 * job::kHeartbeatS) return Collection::running;
  if (care == Care::instant && age_s <= kClocksApartS) return Collection::unknown;
  const double until_s = os::now_s() + (age_s > kClocksApartS ? 0 : kMissedBeats * job::kHeartbeatS);
  for (; os::now_s() < until_s; usleep(kBeatPollUs)) {
    const Beat beat = last_beat(job_file, job);
    if (beat.is_of_later_run) break;
    // The file of the beat goes as the collection ends, but also when a node cleans up after a dead one.
    if (beat.unix_s > first.unix_s || (beat.unix_s < first.unix_s && is_finished_now(job_file)))
      return Collection::running;
  }
  return Collection::dead;
}

fs::path folder_here(const std::string& key) try {
  return job::user_folder() / fs::path(key).filename();
} catch (const std::exception& error) {
  os::log_debug(error.what());
  return {};
}

}  // namespace

Collection collection_of(const fs::path& job_file, const Job& job, Care care, fs::path folder) {
  if (job.finished) return Collection::ended;
  if (folder.empty()) folder = folder_here(job.facts.key);
  if (is_of_later_run(job::read_rendezvous(folder / layout::kRendezvousFile, job.facts.key), job))
    return Collection::dead;
  if (job::is_in_use(folder)) return Collection::running;
  const std::vector<job::Orphan> orphans = job::orphans_in(folder);
  if (std::ranges::any_of(orphans, &job::Orphan::still_runs)) return Collection::running;
  const auto is_all_here = [](const wire::Launch& launch) {
    return !launch.spans_nodes() && !launch.attached() && launch.settings().aggregator_host().empty();
  };
  if (!orphans.empty() && is_all_here(orphans.front().remains.launch())) return Collection::dead;

  const Collection found = by_heartbeat(job_file, job, care);
  // A recovery takes the heartbeat's file away with the job's folder.
  const auto is_recovered = [](const auto& rank) { return rank.second.facts.recovered.has_value(); };
  return found == Collection::unknown && std::ranges::any_of(job.ranks, is_recovered) ? Collection::dead : found;
}

std::optional<wire::Rendezvous> rendezvous_of(const fs::path& job_file, const Job& job) {
  auto rendezvous = job::read_rendezvous(rendezvous_beside(job_file, job), job.facts.key);
  if (is_of_later_run(rendezvous, job)) rendezvous.reset();
  return rendezvous;
}

}  // namespace memtrace::aggregator
