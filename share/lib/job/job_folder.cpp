#include "share/lib/job/job_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "share/lib/job/remains.h"
#include "share/lib/os/log.h"
#include "share/lib/text/units.h"

namespace memtrace::job {
namespace {

constexpr std::string_view kRankPrefix = "rank-";
constexpr std::string_view kElsewherePrefix = "elsewhere-";
constexpr std::chrono::days kRemainsLife{7};

os::Descriptor open_folder(const fs::path& path) {
  return os::Descriptor::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

bool is_at(const os::Descriptor& folder, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(folder.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

// A marker is a file that is removed once its owner has ended.
fs::path marker_path(int owner, std::string_view subject) {
  return user_folder() / fmt::format("{}{}-{}", kMarkerPrefix, digest(subject), owner);
}

// Under Slurm it holds the job's id, by which the epilog knows it.
bool create_labelled_marker(const fs::path& path) {
  const auto marker = os::Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL);
  if (marker && !marker.write_all(os::environment_value("SLURM_JOB_ID").value_or("")))
    os::log_debug("cannot label a marker");
  return static_cast<bool>(marker);
}

// Invalid if another process holds the folder.
os::Descriptor take_unused(const fs::path& path) {
  os::Descriptor folder = open_folder(path);
  return folder && folder.try_lock(LOCK_EX) && is_at(folder, path) ? std::move(folder) : os::Descriptor();
}

void remove_files_elsewhere(const fs::path& path) {
  for (const std::string& name : os::names_in(path)) {
    if (!name.starts_with(kElsewherePrefix)) continue;
    std::error_code ignored;
    unlink(fs::read_symlink(path / name, ignored).c_str());
    unlink((path / name).c_str());
  }
}

// Ledgers take the node's memory, so they are not kept for an output that has no folder, or that cannot be written
// for a week.
bool is_worth_recovering(const fs::path& path) {
  const std::vector<Orphan> orphans = orphans_in(path);
  if (orphans.empty()) return false;
  std::error_code error;
  const auto first_try = fs::last_write_time(path / kRecoveryLock, error);
  return (error || fs::file_time_type::clock::now() - first_try < kRemainsLife) &&
         fs::exists(fs::path(orphans[0].remains.launch().settings().output()).parent_path(), error);
}

// The recovery runs apart, as it may take seconds, and removes the folder itself.
void recover_or_remove(const fs::path& path, const char* when) try {
  if (!take_unused(path)) return;
  is_worth_recovering(path) ? os::start_detached(recovery_command(path, when)) : remove_if_unused(path);
} catch (const std::exception& error) {
  os::log_debug(error.what());
}

// A launcher or a user may give a job the key of one that was killed.
bool set_aside_if_dead(const fs::path& path) {
  if (orphans_in(path).empty()) return false;
  const os::Descriptor folder = take_unused(path);
  if (!folder) return false;
  remove_files_elsewhere(path);
  return rename(path.c_str(), fmt::format("{}-before-{}", path.string(), getpid()).c_str()) == 0;
}

void sweep(const fs::path& folder) {
  for (const std::string& name : os::names_in(folder)) {
    if (!name.starts_with(kMarkerPrefix)) {
      recover_or_remove(folder / name, kInALaterJob);
    } else if (const auto owner = text::to_integer(name.substr(name.rfind('-') + 1)); owner > 0) {
      if (kill(static_cast<pid_t>(*owner), 0) != 0 && errno == ESRCH) os::discard(folder / name);
    }
  }
}

}  // namespace

fs::path user_folder() {
  constexpr std::uint64_t kLeastRoom = 1 << 20;
  const std::string name = fmt::format("memtrace-{}", geteuid());
  struct statvfs shm {};
  try {
    if (statvfs("/dev/shm", &shm) == 0 && (shm.f_blocks == 0 || shm.f_blocks * shm.f_frsize >= kLeastRoom)) {
      return os::private_folder(fs::path("/dev/shm") / name);
    }
  } catch (const std::exception& error) {
    os::log_debug(error.what());  // in containers, several users can have one uid
  }
  return os::private_folder(fs::absolute(fs::temp_directory_path()) / name);
}

bool is_in_use(const fs::path& path) {
  // Another that only looks holds it for a moment too.
  for (int attempt = 0; attempt < 3; ++attempt, usleep(2000)) {
    if (take_unused(path) || !open_folder(path)) return false;
  }
  return true;
}

void remove_if_unused(const fs::path& path) {
  const os::Descriptor folder = take_unused(path);
  if (!folder) return;
  remove_files_elsewhere(path);
  os::discard(path);
}

JobFolder JobFolder::join(const std::string& key, const fs::path& parent) {
  const fs::path path = parent / key;
  bool sweeps = false;
  // Another process may remove the folder between our making and our locking it.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    sweeps |= set_aside_if_dead(path);  // whoever makes the new one may find the old one still locked
    const bool made = mkdir(path.c_str(), 0700) == 0;
    if (!made && errno != EEXIST) os::checked(-1, "cannot make " + path.string());
    os::Descriptor lock = open_folder(path);
    if (lock && lock.try_lock(LOCK_SH) && is_at(lock, path)) {
      if (made || sweeps) sweep(path.parent_path());
      return {path, std::move(lock)};
    }
    usleep(1000);
  }
  throw std::runtime_error("cannot lock " + path.string());
}

JobFolder::~JobFolder() {
  if (!lock_) return;
  { const os::Descriptor released = std::move(lock_); }
  recover_or_remove(path_, kAsItEnds);
}

fs::path JobFolder::rank_folder(int rank) const { return path_ / fmt::format("{}{}", kRankPrefix, rank); }

os::Descriptor JobFolder::add_rank(int rank) const {
  // Locked before it takes its name, or the leader could find it without an agent.
  std::string draft = path_ / "new-XXXXXX";
  os::checked(mkdtemp(draft.data()) == nullptr ? -1 : 0, "cannot make a folder in " + path_.string());
  os::Descriptor lock = open_folder(draft);
  os::checked(lock.try_lock(LOCK_EX) ? rename(draft.c_str(), rank_folder(rank).c_str()) : -1,
              "cannot make " + rank_folder(rank).string());
  return lock;
}

JobFolder::Ranks JobFolder::ranks() const {
  Ranks ranks;
  for (const std::string& name : os::names_in(path_)) {
    const auto rank = name.starts_with(kRankPrefix) ? text::to_integer(name.substr(kRankPrefix.size())) : std::nullopt;
    const os::Descriptor folder = rank ? open_folder(path_ / name) : os::Descriptor();
    if (!folder) continue;
    if (!folder.try_lock(LOCK_SH)) {
      ranks.with_agent.push_back(static_cast<int>(*rank));
    } else if (is_at(folder, path_ / name)) {  // an agent that finishes removes its folder first
      ranks.without_agent.push_back(static_cast<int>(*rank));
    }
  }
  return ranks;
}

void JobFolder::remove_with_folder(const fs::path& file) const {
  std::error_code ignored;
  fs::create_symlink(file, path_ / fmt::format("{}{}", kElsewherePrefix, digest(file.string())), ignored);
}

bool first_on_node_to_say(const Identity& identity, std::string_view message) {
  if (identity.size == 1) return true;
  try {
    const std::string prefix = fmt::format("{}said-{}", kMarkerPrefix, digest(identity.key + std::string(message)));
    const fs::path folder = user_folder();
    const os::Descriptor lock = open_folder(folder);
    flock(lock.get(), LOCK_EX);
    for (const std::string& name : os::names_in(folder)) {
      if (name.starts_with(prefix)) return false;
    }
    // Our parent is as a rule the launcher's daemon, which outlives every rank on this node.
    create_labelled_marker(folder / fmt::format("{}-{}", prefix, getppid()));
    return true;
  } catch (const std::exception&) {
    return true;
  }
}

std::string key_of_this_run(const Identity& identity, int pid) {
  if (identity.size == 1) return identity.key;
  // Launchers make each rank lead a process group. If that is us, no run can follow this one.
  const pid_t group = getpgid(pid);
  for (int run = 0;; ++run) {
    const fs::path marker = marker_path(group, fmt::format("{} {} {}", identity.key, identity.rank, run));
    if (group == getpid() ? !fs::exists(marker) : create_labelled_marker(marker) || errno != EEXIST) {
      return run == 0 ? identity.key : fmt::format("{}-{}", identity.key, run);
    }
  }
}

}  // namespace memtrace::job
