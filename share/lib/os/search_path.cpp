#include "share/lib/os/search_path.h"

#include <unistd.h>

#include <sstream>

#include "share/lib/os/process.h"

namespace memtrace::os {

std::optional<fs::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::istringstream folders((is_path ? "" : environment_value("PATH").value_or("/bin:/usr/bin")) + ":");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path path = fs::path(folder) / name;
    if (std::error_code error; fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace memtrace::os
