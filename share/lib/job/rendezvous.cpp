#include "share/lib/job/rendezvous.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/layout/rank_folder.h"
#include "share/lib/os/log.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/codec.h"

namespace memtrace::job {
namespace {

fs::path local_path(const wire::Launch& launch) { return fs::path(launch.job_folder()) / layout::kRendezvousFile; }
fs::path shared_path(const wire::Launch& launch) { return beside_output(launch, layout::kRendezvousFile); }

// Either copy is enough for some nodes, so a failure is not fatal.
void try_to_write(const fs::path& path, const wire::Rendezvous& rendezvous) {
  try {
    os::replace_file(path, rendezvous.SerializeAsString());
  } catch (const std::system_error& error) {
    os::log_debug(error.what());
  }
}

}  // namespace

os::Descriptor open_rendezvous(const fs::path& path) {
  return os::Descriptor::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

std::optional<wire::Rendezvous> read_rendezvous(const fs::path& path, const std::string& key) {
  return read_rendezvous(open_rendezvous(path), key);
}

// In a folder that others can write to, a file of theirs must not lead our data to them.
std::optional<wire::Rendezvous> read_rendezvous(const os::Descriptor& file, const std::string& key) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  auto rendezvous = protocol::parse<wire::Rendezvous>(file.read_all(layout::kMaxRendezvousBytes));
  if (!rendezvous || rendezvous->job_key() != key) return std::nullopt;
  // Another host's loopback is not ours.
  if (rendezvous->host() != os::host_name() && rendezvous->endpoints_size() == 1 &&
      rendezvous->endpoints(0).starts_with("tcp://127."))
    rendezvous->clear_endpoints();
  return rendezvous;
}

void publish_rendezvous(const wire::Rendezvous& rendezvous, const wire::Launch& launch, const JobFolder& folder) {
  try_to_write(local_path(launch), rendezvous);
  folder.remove_with_folder(shared_path(launch));
  try_to_write(shared_path(launch), rendezvous);
}

void withdraw_rendezvous(const wire::Launch& launch) {
  os::discard(local_path(launch));
  os::discard(shared_path(launch));
}

void touch_rendezvous(const wire::Rendezvous& rendezvous, const wire::Launch& launch) {
  const fs::path path = shared_path(launch);
  if (utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT)
    try_to_write(path, rendezvous);
}

std::optional<wire::Rendezvous> find_rendezvous(const wire::Launch& launch, bool had_no_answer) {
  auto local = read_rendezvous(local_path(launch), launch.job().key());
  if (!launch.spans_nodes() || (local && !had_no_answer)) return local;
  os::refresh_names_beside(launch.settings().output());
  auto shared = read_rendezvous(shared_path(launch), launch.job().key());
  if (!shared || (local && local->started_unix_s() >= shared->started_unix_s())) return local;
  try_to_write(local_path(launch), *shared);  // tells the shim that it need not ask
  return shared;
}

fs::path beside_output(const fs::path& output, const std::string& key, std::string_view suffix) {
  return output.parent_path() / fmt::format(".memtrace.{}.{}", key, suffix);
}

fs::path beside_output(const wire::Launch& launch, std::string_view suffix) {
  return beside_output(launch.settings().output(), launch.job().key(), suffix);
}

}  // namespace memtrace::job
