#include "share/lib/job/slurm_cleanup.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "share/lib/job/remains.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/proc/proc.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/units.h"

namespace memtrace::job {
namespace {

// In a job's folder: the id of its Slurm job.
constexpr const char* kLabelFile = "slurm-job";
// In the user's folder, followed by a spool's name: its Slurm job, its path and the output's folder.
constexpr std::string_view kStrayPrefix = "stray-";
constexpr std::chrono::days kSpoolLife{7};
constexpr int kEpilogPollUs = 10'000;

fs::path stray_record(const fs::path& spool) {
  return user_folder() / (std::string(kStrayPrefix) + spool.filename().string());
}

template <typename Work>
void under_slurm(Work work) {
  try {
    if (const auto job_id = os::environment_value("SLURM_JOB_ID")) work(*job_id);
  } catch (const std::exception& error) {
    os::log_debug(error.what());
  }
}

std::vector<fs::path> folders_of(const std::string& job_id) {
  std::vector<fs::path> folders;
  const fs::path parent = user_folder();
  for (const std::string& name : os::names_in(parent)) {
    if (os::read_file(parent / name / kLabelFile) == job_id) folders.push_back(parent / name);
  }
  return folders;
}

bool has_agent_of_ended_rank(const fs::path& path) {
  const JobFolder folder(path, {});
  return std::ranges::any_of(folder.ranks().with_agent, [&](int rank) {
    std::error_code ignored;
    const auto pid = text::to_integer(fs::read_symlink(folder.rank_folder(rank) / kWatchedPidLink, ignored).string());
    return pid && !proc::ProcessProbe(*pid).status().alive;
  });
}

void recover_now(const fs::path& folder) try {
  if (!orphans_in(folder).empty()) os::Child(recovery_command(folder, kAsItEnds)).wait();
} catch (const std::system_error& error) {
  os::log_debug(error.what());
}

// A part is removed only once its copy is whole.
bool move_spool(const fs::path& spool, const fs::path& output_folder) {
  const fs::path target = output_folder / spool.filename();
  try {
    for (const std::string& name : os::names_in(spool)) {
      if (!name.ends_with(kSpoolSuffix)) continue;
      const auto bytes = os::read_file(spool / name, protocol::kMaxMessageBytes);
      if (!bytes || fs::equivalent(os::private_folder(target), spool)) return false;
      os::replace_file(target / name, *bytes);
      os::discard(spool / name);
    }
    return true;
  } catch (const std::exception& error) {
    os::log_debug(error.what());
    rmdir(target.c_str());
    return false;
  }
}

void settle_stray_spool(const fs::path& record, const std::string& job_id) {
  os::Environment fields = os::parse_environment(os::read_file(record).value_or(""));
  const fs::path spool = fields["spool"];
  if (record != stray_record(spool)) return;
  std::error_code gone;
  const auto written = fs::last_write_time(spool, gone);
  const bool is_stale = gone || fs::file_time_type::clock::now() - written > kSpoolLife;
  if (!is_stale && !(fields["job"] == job_id && move_spool(spool, fields["output"]))) return;
  os::discard(spool);
  os::discard(record);
}

}  // namespace

void label_for_epilog(const JobFolder& folder) {
  under_slurm([&](const std::string& job_id) { os::replace_file(folder.path() / kLabelFile, job_id); });
}

void record_stray_spool(const fs::path& spool, const fs::path& output_folder) {
  under_slurm([&](const std::string& job_id) {
    os::replace_file(stray_record(spool), fmt::format("job={1}{0}spool={2}{0}output={3}", '\0', job_id, spool.string(),
                                                      output_folder.string()));
  });
}

void forget_stray_spool(const fs::path& spool) {
  under_slurm([&](const std::string& /*job_id*/) { os::discard(stray_record(spool)); });
}

void await_agents_of_ended_ranks(const std::string& job_id, double deadline_s) {
  while (std::ranges::any_of(folders_of(job_id), has_agent_of_ended_rank) && os::now_s() < deadline_s)
    usleep(kEpilogPollUs);
  for (const fs::path& folder : folders_of(job_id)) recover_now(folder);
}

void clean_up_after(const std::string& job_id, double deadline_s) {
  for (const fs::path& folder : folders_of(job_id)) {
    while (is_in_use(folder) && os::now_s() < deadline_s) usleep(kEpilogPollUs);
    recover_now(folder);
    if (orphans_in(folder).empty()) remove_if_unused(folder);
  }
  const fs::path parent = user_folder();
  for (const std::string& name : os::names_in(parent)) {
    if (name.starts_with(kStrayPrefix)) settle_stray_spool(parent / name, job_id);
    if (name.starts_with(kMarkerPrefix) && os::read_file(parent / name) == job_id) os::discard(parent / name);
  }
}

}  // namespace memtrace::job
