#include "share/lib/os/root.h"

#include <deque>

namespace memtrace::os {

fs::path within(const fs::path& root, const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::deque<fs::path> rest(path.begin(), path.end());
  fs::path reached;
  for (int links = 0; !rest.empty();) {
    const fs::path name = rest.front();
    rest.pop_front();
    if (name == "/" || name == "..") reached = name == "/" ? fs::path() : reached.parent_path();
    if (name == "/" || name == ".." || name == "." || name.empty()) continue;
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(root / reached / name, is_no_link);
    if (is_no_link || ++links > kMostLinks) {
      reached /= name;
    } else {
      rest.insert(rest.begin(), target.begin(), target.end());
    }
  }
  return root / reached;
}

}  // namespace memtrace::os
