#include "share/lib/job/rescue.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "share/lib/job/rendezvous.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/units.h"

namespace memtrace::job {
namespace {

constexpr std::size_t kHalfSlotBytes = 32 << 10;

// A record is this, ten digits of length, the digest of its body, and the body.
constexpr std::string_view kRescueMagic = "rescue";
constexpr std::size_t kLengthDigits = 10;
constexpr std::size_t kHeadBytes = kRescueMagic.size() + kLengthDigits + 16;

std::string record_of(const wire::FromNode& part) {
  const std::string body = part.SerializeAsString();
  return fmt::format("{}{:0{}}{}{}", kRescueMagic, body.size(), kLengthDigits, digest(body), body);
}

std::string bytes_at(const os::Descriptor& file, std::size_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), count, static_cast<off_t>(offset))));
  return bytes;
}

std::optional<std::string> body_at(const os::Descriptor& file, std::size_t offset, std::int64_t file_size) {
  const std::string head = bytes_at(file, offset, kHeadBytes);
  if (head.size() != kHeadBytes || !head.starts_with(kRescueMagic)) return std::nullopt;
  const std::int64_t length = text::to_integer(head.substr(kRescueMagic.size(), kLengthDigits)).value_or(0);
  if (length <= 0 || length > std::min(file_size, protocol::kMaxMessageBytes)) return std::nullopt;
  std::string body = bytes_at(file, offset + kHeadBytes, length);
  return head.ends_with(digest(body)) ? std::optional(std::move(body)) : std::nullopt;
}

}  // namespace

fs::path rescue_folder(const fs::path& output, const std::string& key) { return beside_output(output, key, "rescue"); }

RescueSlot::RescueSlot(const wire::Launch& launch, const std::string& node, std::size_t slot)
    : launch_(launch),
      file_(rescue_folder(launch.settings().output(), launch.job().key()) / (digest(node) + std::string(kOfAgents))),
      slot_(slot) {
  // These can be long, and the job file has them.
  constexpr std::size_t kMostJobBytes = 3 << 10;
  wire::JobFacts& job = *launch_.mutable_job();
  if (job.ByteSizeLong() <= kMostJobBytes) return;
  job.clear_tags();
  job.clear_environment();
  job.clear_chosen();
  job.clear_directory();
  job.clear_command();
  job.add_command("...");
}

// The kernel keeps what was written, whoever is killed. Closing the file is what sends that to an NFS server.
bool RescueSlot::write(wire::Update brief, const std::string& host) try {
  wire::FromNode part = part_of(launch_, std::move(brief));
  part.set_host(host);
  const std::string record = record_of(part);
  if (record.size() > kHalfSlotBytes) return false;
  os::private_folder(file_.parent_path());
  const auto file = os::Descriptor::open(file_, O_WRONLY | O_CREAT);
  const auto offset = static_cast<off_t>((2 * slot_ + writes_ % 2) * kHalfSlotBytes);
  if (pwrite(file.get(), record.data(), record.size(), offset) != std::ssize(record)) return false;
  ++writes_;
  return true;
} catch (const std::exception& error) {
  os::log_debug(error.what());
  return false;
}

void write_recovered(const fs::path& folder, int first_rank, const std::vector<wire::FromNode>& parts) {
  std::string records;
  for (const wire::FromNode& part : parts) records += record_of(part);
  os::replace_file(os::private_folder(folder) / fmt::format("{}-{}{}", first_rank, digest(records), kOfLedgers),
                   records);
}

std::vector<fs::path> rescue_files(const fs::path& output, const std::string& key) {
  const fs::path folder = rescue_folder(output, key);
  os::refresh_names_beside(output);
  struct stat of_folder {};
  struct stat of_output {};
  const uid_t owner = stat(output.c_str(), &of_output) == 0 ? of_output.st_uid : geteuid();
  if (lstat(folder.c_str(), &of_folder) != 0 || !S_ISDIR(of_folder.st_mode) || of_folder.st_uid != owner) return {};
  std::vector<fs::path> files;
  const std::vector<std::string> names = os::names_in(folder);
  for (const std::string_view suffix : {kOfAgents, kOfLedgers}) {
    for (const std::string& name : names) {
      if (name.ends_with(suffix)) files.push_back(folder / name);
    }
  }
  return files;
}

void read_rescue(const fs::path& file, const std::function<bool(const wire::FromNode&)>& visit) {
  const auto opened = os::Descriptor::open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (fstat(opened.get(), &status) != 0) return;
  for (std::size_t offset = 0; std::cmp_less(offset, status.st_size);) {
    const auto body = body_at(opened, offset, status.st_size);
    offset = body ? offset + kHeadBytes + body->size() : (offset / kHalfSlotBytes + 1) * kHalfSlotBytes;
    const auto part = protocol::parse<wire::FromNode>(body);
    if (part && part->protocol() == protocol::kProtocolVersion && !visit(*part)) return;
  }
}

void remove_spent_rescue(const fs::path& output, const std::string& key) {
  if (!rescue_files(output, key).empty()) return;
  const fs::path folder = rescue_folder(output, key);
  unlink((folder / kRescueLock).c_str());
  rmdir(folder.c_str());
}

}  // namespace memtrace::job
