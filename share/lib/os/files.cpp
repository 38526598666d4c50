#include "share/lib/os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "share/lib/os/descriptor.h"

namespace memtrace::os {

std::optional<std::string> read_file(const fs::path& path, std::size_t limit) {
  const auto file = Descriptor::open(path, O_RDONLY | O_NONBLOCK);
  return file ? file.read_all(limit) : std::nullopt;
}

void replace_file(const fs::path& path, std::string_view bytes) {
  const std::string what = "cannot write " + path.string();
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(checked(mkostemp(draft.data(), O_CLOEXEC), what));
  if (file.write_all(bytes) && rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(draft.c_str());
  throw std::system_error(error, std::generic_category(), what);
}

bool create_marker(const fs::path& path) { return static_cast<bool>(Descriptor::open(path, O_CREAT | O_EXCL)); }

fs::path private_folder(fs::path path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) checked(-1, "cannot make " + path.string());
  struct stat status {};
  checked(lstat(path.c_str(), &status), "cannot use " + path.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    throw std::runtime_error(path.string() + " is not a private folder of this user");
  }
  return path;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void refresh_names_beside(const fs::path& file) {
  std::error_code ignored;
  Descriptor::open(fs::absolute(file, ignored).parent_path(), O_RDONLY | O_DIRECTORY);
}

void discard(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

fs::path installed(const fs::path& relative) {
  // The executable is in bin, or in libexec/memtrace.
  static const fs::path prefix = [] {
    const fs::path above = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
    return above.filename() == "libexec" ? above.parent_path() : above;
  }();
  return prefix / relative;
}

}  // namespace memtrace::os
