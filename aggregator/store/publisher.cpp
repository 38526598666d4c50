#include "aggregator/store/publisher.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/job_file.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::aggregator {

fs::path numbered_name(const fs::path& path, int number) {
  return number == 0 ? path : fs::path(path).replace_extension(fmt::format("{}{}", number, path.extension().string()));
}

Publisher::Publisher(fs::path wanted, fs::path draft, Replaces replaces)
    : wanted_(std::move(wanted)),
      path_(wanted_),
      draft_(std::move(draft)),
      replaces_(replaces),
      replaceable_(replaces == Replaces::nothing ? std::nullopt : stamp_of(wanted_)) {}

std::optional<Publisher::Stamp> Publisher::stamp_of(const fs::path& file) {
  // Opened, since only that makes NFS ask its server.
  const auto opened = os::Descriptor::open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if ((opened ? fstat(opened.get(), &status) : lstat(file.c_str(), &status)) != 0) return std::nullopt;
  return Stamp{static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool Publisher::may_replace(const Job& job) const {
  const std::optional<Stamp> stamp = stamp_of(path_);
  if (!stamp || stamp == replaceable_) return stamp.has_value();
  const bool overwrites = replaces_ == Replaces::earlier_jobs && path_ == wanted_;
  if (!overwrites && !has_committed_) return false;
  try {
    // Our own commit may have been touched or copied back. If it is finished, `merge` has made it so.
    const Job there = read_job_facts(path_);
    const bool is_ours = there.facts.key == job.facts.key && there.facts.started_unix_s == job.facts.started_unix_s;
    return is_ours ? !there.finished : overwrites && there.facts.started_unix_s < job.facts.started_unix_s;
  } catch (const UserError&) {
    return false;
  }
}

// A file that is brought up to date stays as open as its owner has made it.
std::optional<mode_t> Publisher::mode_to_keep() const {
  struct stat status {};
  const bool updates = has_committed_ || replaces_ == Replaces::present_file;
  if (!updates || stat(path_.c_str(), &status) != 0 || stamp_of(path_) != replaceable_) return std::nullopt;
  return status.st_mode & os::kSharedMode;
}

void Publisher::commit(const Job& job) {
  const std::string image = encode_job(job);
  const std::string what = "cannot write " + text::printable(path_.string());
  try {
    const std::optional<mode_t> kept = mode_to_keep();
    const auto file = os::Descriptor::open(draft_, O_WRONLY | O_CREAT | O_EXCL, kept.value_or(os::kSharedMode));
    os::checked(file.get(), what);
    if (kept) fchmod(file.get(), *kept);  // some file systems have no modes
    os::checked(file.write_all(image) ? fsync(file.get()) : -1, what);
    const std::optional<Stamp> stamp = stamp_of(draft_);
    if (may_replace(job)) {
      os::checked(rename(draft_.c_str(), path_.c_str()), what);
    } else {
      take_free_name();
    }
    replaceable_ = stamp;
    has_committed_ = true;
  } catch (const std::system_error&) {
    unlink(draft_.c_str());
    throw;
  }
}

// A link, unlike a rename, fails if the name is taken, even on NFS. So two jobs cannot both take it.
void Publisher::take_free_name() {
  for (int number = 0; link(draft_.c_str(), path_.c_str()) != 0; path_ = numbered_name(wanted_, ++number)) {
    if (errno != EEXIST && !fs::exists(path_)) return fs::rename(draft_, path_);  // a file system without links
    lost_name_ = lost_name_ || has_committed_ || replaces_ != Replaces::nothing;
  }
  unlink(draft_.c_str());
}

std::string Publisher::notice() const {
  if (path_ == wanted_) return "";
  const std::string wanted = text::printable(wanted_.filename().string());
  const std::string taken = text::printable(path_.filename().string());
  if (lost_name_)
    return fmt::format("another result has taken the name {} meanwhile, so this one is {}.", wanted, taken);
  return fmt::format("{} exists, so this result is {}. Use --force to overwrite.", wanted, taken);
}

}  // namespace memtrace::aggregator
