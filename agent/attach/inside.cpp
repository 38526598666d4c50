#include "agent/attach/inside.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/layout/engines.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/container/image.h"
#include "share/lib/os/root.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

bool sees(const fs::path& root, const fs::path& path) {
  std::error_code ignored;
  return fs::equivalent(os::within(root, path), path, ignored);
}

fs::path choose_place(const fs::path& root, bool for_code) {
  for (const char* place : {"/dev/shm", "/tmp"}) {
    const fs::path path = os::within(root, place);
    struct statvfs system {};
    if (access(path.c_str(), W_OK) == 0 && statvfs(path.c_str(), &system) == 0 &&
        (!for_code || (system.f_flag & ST_NOEXEC) == 0))
      return place;
  }
  if (!for_code) {
    throw UserError("it is in a container, and can write to neither /dev/shm nor /tmp there",
                    "start the container with one of them writable");
  }
  throw UserError("it is in a container that lacks memtrace's files, and has no /dev/shm or /tmp to load them from",
                  "bind memtrace's folder into the container, at the same path");
}

void note_image_of(int pid, const fs::path& job_folder) {
  os::Environment variables = os::parse_environment(proc::ProcessProbe(pid).read("environ"));
  for (const std::string_view name : layout::kImageVariables) {
    if (const fs::path image = variables[std::string(name)]; image.is_absolute())
      return container::note_image({image}, job_folder);
  }
}

}  // namespace

Inside::Inside(int pid, const job::PreparedRank& rank, bool needs_library)
    : library_(os::installed("lib") / layout::kInjectedLibrary), folder_(rank.folder()) {
  const fs::path root = proc::root_of(pid);
  const fs::path& job_folder = rank.job_folder().path();
  note_image_of(pid, job_folder);
  const bool copies_library = needs_library && fs::exists(library_) && !sees(root, library_);
  const bool moves_ledger = !sees(root, folder_);
  if (!copies_library && !moves_ledger) return;

  const fs::path place = choose_place(root, copies_library);
  place_ = os::Descriptor::open(os::within(root, place), O_RDONLY | O_DIRECTORY);
  const fs::path held = fmt::format("/proc/{}/fd/{}", getpid(), place_.get());
  const fs::path parent = job_folder.parent_path().filename();
  const std::string name = fmt::format("{}-{}", job_folder.filename().string(), pid);
  const fs::path ours = own_folder_.emplace(job::JobFolder::join(name, os::private_folder(held / parent))).path();
  const fs::path theirs = place / parent / name;
  if (copies_library) {
    // With the shims, which it loads from beside itself.
    for (const std::string& file : os::names_in(library_.parent_path())) {
      if (file.starts_with("libmemtrace-")) fs::copy_file(library_.parent_path() / file, ours / file);
    }
    library_ = theirs / library_.filename();
  }
  if (moves_ledger) {
    fs::copy_file(folder_ / layout::kSettingsFile, ours / layout::kSettingsFile);
    fs::create_directory_symlink(ours, folder_ / job::kLedgersLink);
    folder_ = theirs;
  }
}

}  // namespace memtrace::agent
