#include "aggregator/store/publisher.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "aggregator/store/job_file.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"
#include "share/lib/text/printable.h"

namespace memtrace::aggregator {

fs::path numbered_name(const fs::path& path, int number) {
  return number == 0 ? path : fs::path(path).replace_extension(fmt::format("{}{}", number, path.extension().string()));
}

Publisher::Publisher(fs::path wanted, fs::path draft, bool overwrite)
    : wanted_(std::move(wanted)), path_(wanted_), draft_(std::move(draft)), owns_name_(overwrite) {}

void Publisher::commit(const Job& job) {
  const std::string image = encode_job(job);
  const std::string what = "cannot write " + text::printable(path_.string());
  try {
    const os::Descriptor file(os::checked(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), what));
    os::checked(file.write_all(image) ? fsync(file.get()) : -1, what);
    if (owns_name_) {
      os::checked(rename(draft_.c_str(), path_.c_str()), what);
    } else {
      take_free_name();
    }
  } catch (const std::system_error&) {
    unlink(draft_.c_str());
    throw;
  }
}

// A link, unlike a rename, fails if the name is taken, even on NFS. So two jobs cannot both take it.
void Publisher::take_free_name() {
  for (int number = 1; !owns_name_; ++number) {
    if (link(draft_.c_str(), path_.c_str()) == 0) {
      owns_name_ = true;
      unlink(draft_.c_str());
    } else if (errno != EEXIST && !fs::exists(path_)) {  // a file system without links
      fs::rename(draft_, path_);
      owns_name_ = true;
    } else {
      path_ = numbered_name(wanted_, number);
    }
  }
}

std::string Publisher::notice() const {
  if (path_ == wanted_) return "";
  return fmt::format("{} exists, so this result is {}. Use --force to overwrite.",
                     text::printable(wanted_.filename().string()), text::printable(path_.filename().string()));
}

}  // namespace memtrace::aggregator
