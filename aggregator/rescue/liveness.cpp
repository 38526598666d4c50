#include "aggregator/rescue/liveness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/layout/rank_folder.h"
#include "share/lib/job/remains.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"

namespace memtrace::aggregator {
namespace {

constexpr double kMissedBeats = 4;
// A file server's clock may differ from ours, so a beat is waited for unless the last is far older than that.
constexpr double kClocksApartS = 120;
constexpr int kBeatPollUs = 100'000;

std::optional<double> changed_at(const fs::path& path) {
  // Opened, since only that makes NFS ask its server.
  const auto opened = os::Descriptor::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if ((opened ? fstat(opened.get(), &status) : lstat(path.c_str(), &status)) != 0) return std::nullopt;
  return static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
}

// Ranks that have outlived the aggregator keep their spool up to date.
Collection by_heartbeat(const fs::path& job_file, const std::string& key, Care care) {
  const auto last_beat = [&] {
    return std::max(changed_at(job::beside_output(job_file, key, layout::kRendezvousFile)),
                    changed_at(job::spool_folder(job_file.parent_path(), key)));
  };
  const std::optional<double> first = last_beat();
  if (!first) return Collection::unknown;
  const double age_s = os::unix_time_s() - *first;
  if (care != Care::watch && age_s < 2 * job::kHeartbeatS) return Collection::running;
  if (care == Care::instant && age_s <= kClocksApartS) return Collection::unknown;
  const double until_s = os::now_s() + (age_s > kClocksApartS ? 0 : kMissedBeats * job::kHeartbeatS);
  for (; os::now_s() < until_s; usleep(kBeatPollUs)) {
    if (last_beat() != first) return Collection::running;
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
  if (job::is_in_use(folder)) return Collection::running;
  const std::vector<job::Orphan> orphans = job::orphans_in(folder);
  if (std::ranges::any_of(orphans, &job::Orphan::still_runs)) return Collection::running;
  const auto is_all_here = [](const wire::Launch& launch) {
    return !launch.spans_nodes() && !launch.attached() && launch.settings().aggregator_host().empty();
  };
  if (!orphans.empty() && is_all_here(orphans.front().remains.launch())) return Collection::dead;

  const Collection found = by_heartbeat(job_file, job.facts.key, care);
  // A recovery takes the heartbeat's file away with the job's folder.
  const auto is_recovered = [](const auto& rank) { return rank.second.facts.recovered.has_value(); };
  return found == Collection::unknown && std::ranges::any_of(job.ranks, is_recovered) ? Collection::dead : found;
}

}  // namespace memtrace::aggregator
