#include "agent/account/ram_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "share/lib/os/clock.h"
#include "share/lib/proc/areas.h"
#include "share/lib/proc/load.h"
#include "share/lib/proc/mounts.h"

namespace memtrace::agent {
namespace {

constexpr Bytes kLeastMove = 1 << 20;
// A scan waits this many times its cost: little while the rank's files change, and longer each time that they have not.
constexpr double kLeastPacing = 50;
constexpr double kMostPacing = 2000;
constexpr double kPacingOfFalls = 200;
// For scans at once after a large fall, which may be another job's.
constexpr double kCreditOfFallsS = 0.02;
constexpr std::size_t kMostEntries = 200'000;
constexpr int kDeepest = 16;
constexpr std::size_t kMostGroups = 12;
constexpr std::int64_t kClockSlackNs = 50'000'000;
constexpr std::int64_t kHeadStartNs = 1'000'000'000;  // of the program, over its agent

struct Claim {
  std::uint64_t file;
  std::int64_t rank;
};

std::uint64_t key_of(std::uint64_t device, std::uint64_t inode) { return device << 44 ^ inode; }

std::int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::int64_t file_clock_ns() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return nanoseconds(now) - kClockSlackNs;
}

// The files of a series differ in a number.
std::string pattern_of(std::string_view path, std::size_t from) {
  return std::string(path.substr(0, path.find_first_of("0123456789", from))) + "*";
}

Bytes written_by(const RamFiles::Writers& writers) {
  Bytes sum = writers.ever_mapped;
  for (const proc::ProcessProbe* process : writers.processes) {
    const std::string io = process->read("io");
    sum += std::max<Bytes>(
        0, proc::parse_field(io, "wchar").value_or(0) - proc::parse_field(io, "write_bytes").value_or(0));
  }
  return sum;
}

}  // namespace

RamFiles::RamFiles(fs::path claims, int rank)
    : claims_(std::move(claims)),
      rank_(rank),
      shared_ram_(proc::shared_ram()),
      started_ns_(file_clock_ns() - kHeadStartNs),
      scanned_ns_{started_ns_, started_ns_} {}

const std::set<std::uint64_t>& RamFiles::devices(const proc::ProcessProbe& process) {
  if (!mounts_ || mounts_->empty()) mounts_ = proc::parse_ram_mounts(process.read("mountinfo"));
  for (const auto& [path, device] : *mounts_) devices_.insert(device);
  return devices_;
}

bool RamFiles::is_due(double age_s, Bytes need) {
  shared_ram_now_ = proc::shared_ram();
  const Bytes moved = shared_ram_now_ - shared_ram_;
  // What the rank wrote before its agent began is in neither figure.
  if (!written_) return age_s > 0.1 || moved >= kLeastMove;
  is_hurried_ = -moved >= std::max(2 * kLeastMove, need / 50) && !held_.empty() &&
                hurried_s_ < kCreditOfFallsS + age_s / kMostPacing;
  if (is_hurried_) return true;
  const double pacing = moved < 0 && !held_.empty() ? std::min(pacing_, kPacingOfFalls) : pacing_;
  return std::abs(moved) >= std::max(kLeastMove, need / 200) && age_s >= scanned_s_ + pacing * cost_s_;
}

void RamFiles::consider(const std::string& path, const struct stat& status, bool is_open, Files& files) const {
  const std::uint64_t key = key_of(status.st_dev, status.st_ino);
  const bool is_new = status.st_uid == geteuid() && nanoseconds(status.st_mtim) >= started_ns_;
  const bool was_put_here = status.st_uid == geteuid() && !is_open && nanoseconds(status.st_ctim) >= started_ns_;
  if (S_ISREG(status.st_mode) && status.st_blocks > 0 && (is_new || was_put_here || held_.contains(key)))
    files.try_emplace(key, File{path, status.st_blocks * 512, nanoseconds(status.st_ctim), is_open});
}

// By its link first, as asking a network file system about a file may wait.
void RamFiles::find_open(const proc::ProcessProbe& process, Files& files) const {
  const os::Descriptor folder = process.open("fd");
  for (const std::string& name : os::names_in(fmt::format("/proc/self/fd/{}", folder.get()))) {
    std::array<char, 512> target;
    const std::string path(target.data(),
                           std::max<ssize_t>(0, readlinkat(folder.get(), name.c_str(), target.data(), target.size())));
    const auto is_above = [&](const auto& mount) { return path.starts_with(mount.first + "/"); };
    if (!path.starts_with("/memfd:") && std::ranges::none_of(*mounts_, is_above)) continue;
    struct stat link {};
    struct stat file {};
    if (path.find("/memtrace-") != std::string::npos ||
        fstatat(folder.get(), name.c_str(), &link, AT_SYMLINK_NOFOLLOW) != 0 ||
        fstatat(folder.get(), name.c_str(), &file, 0) != 0)
      continue;
    const bool counts = (link.st_mode & S_IWUSR) != 0 || held_.contains(key_of(file.st_dev, file.st_ino));
    if (counts && (path.starts_with("/memfd:") || devices_.contains(file.st_dev))) consider(path, file, true, files);
  }
}

void RamFiles::walk(const os::Descriptor& folder, const std::string& path, int depth, Files& files,
                    std::size_t& room) const {
  struct stat own {};
  if (fstat(folder.get(), &own) != 0) return;
  for (const std::string& name : os::names_in(fmt::format("/proc/self/fd/{}", folder.get()))) {
    struct stat status {};
    if (room == 0 || name.starts_with("memtrace-")) continue;
    --room;
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0 ||
        status.st_dev != own.st_dev)
      continue;
    const std::string inner = fmt::format("{}/{}", path, name);
    consider(inner, status, false, files);
    if (S_ISDIR(status.st_mode) && depth < kDeepest) {
      walk(os::Descriptor(openat(folder.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), inner,
           depth + 1, files, room);
    }
  }
}

// False if another rank is at the claims.
bool RamFiles::claim(const Files& files, const std::unordered_set<std::uint64_t>& mapped, Bytes& budget) {
  const auto file = os::Descriptor::open(claims_, O_RDWR | O_CREAT);
  if (!file.try_lock(LOCK_EX)) return false;
  const std::string bytes = file.read_all(kMostEntries * sizeof(Claim) * 64).value_or("");
  std::vector<Claim> claims(bytes.size() / sizeof(Claim));
  std::copy_n(bytes.data(), claims.size() * sizeof(Claim), reinterpret_cast<char*>(claims.data()));
  std::erase_if(claims, [this](const Claim& each) { return each.rank == rank_; });
  std::unordered_set<std::uint64_t> others;
  for (const Claim& each : claims) others.insert(each.file);

  std::unordered_map<std::uint64_t, Bytes> held;
  std::vector<std::pair<std::int64_t, std::uint64_t>> unproven;
  for (const auto& [key, each] : files) {
    const auto known = held_.find(key);
    if (known == held_.end() && mapped.contains(key)) was_mapped_.insert(key);
    if (known == held_.end() && (others.contains(key) || mapped.contains(key))) continue;
    if (known != held_.end() || each.is_open || was_mapped_.contains(key)) {
      budget -=
          was_mapped_.erase(key) != 0 ? 0 : std::max<Bytes>(0, each.bytes - (known == held_.end() ? 0 : known->second));
      held[key] = each.bytes;
    } else if (each.changed_ns >= scanned_ns_[0]) {
      unproven.emplace_back(each.changed_ns, key);
    }
  }
  std::ranges::sort(unproven, std::greater());
  for (const auto& [changed_ns, key] : unproven) {
    // A file takes whole pages.
    const Bytes size = files.at(key).bytes;
    if (size - getpagesize() >= budget) continue;
    budget -= size - getpagesize() + 1;
    held[key] = size;
  }
  std::erase_if(was_mapped_, [&](std::uint64_t key) { return !files.contains(key); });
  held_ = std::move(held);
  for (const auto& [key, size] : held_) claims.push_back({key, rank_});
  const auto size = static_cast<off_t>(claims.size() * sizeof(Claim));
  if (pwrite(file.get(), claims.data(), size, 0) == size) std::ignore = ftruncate(file.get(), size);
  return true;
}

void RamFiles::sum_up(const Files& files, const std::unordered_set<std::uint64_t>& mapped) {
  unmapped_ = mapped_ = 0;
  for (const auto& [key, bytes] : held_) (mapped.contains(key) ? mapped_ : unmapped_) += bytes;
  // By name, or else by folder, or else all as one.
  for (int way = 0; way < 3 && (way == 0 || groups_.size() > kMostGroups); ++way) {
    groups_.clear();
    for (const auto& [key, bytes] : held_) {
      const std::string& path = files.at(key).path;
      const std::size_t name = path.rfind('/') + 1;
      const std::string label = way == 0   ? pattern_of(path, name)
                                : way == 1 ? pattern_of(path.substr(0, name), 0)
                                           : "*";
      Held& group = groups_[{OwnerKind::files_in_ram, kRootFrame, {}, label}];
      if (group.count++ == 0 || path < group.example) group.example = path;
      group.resident += bytes;
    }
  }
}

void RamFiles::scan(const Writers& writers, double age_s) {
  if (writers.processes.empty()) return;
  const double began_s = os::thread_cpu_s();
  const std::int64_t began_ns = file_clock_ns();
  const proc::ProcessProbe& first = *writers.processes.front();
  devices(first);
  Files files;
  for (const proc::ProcessProbe* process : writers.processes) find_open(*process, files);
  Bytes written = written_by(writers);
  if (written - written_.value_or(0) + unspent_ >= kLeastMove / 2 || !held_.empty() || !was_mapped_.empty() ||
      !files.empty()) {
    std::size_t room = kMostEntries;
    for (const auto& [path, device] : *mounts_) walk(first.open(("root" + path).c_str()), path, 0, files, room);
    written = written_by(writers);
  }
  std::unordered_set<std::uint64_t> mapped;
  Bytes shared_areas = 0;
  for (const proc::ProcessProbe* process : writers.processes) {
    if (files.empty()) break;
    for (const proc::Area& area : proc::parse_areas(process->read("maps"))) {
      mapped.insert(key_of(area.device, area.inode));
      if (area.permissions[3] == 's' && area.path.find("/memtrace-") == std::string::npos)
        shared_areas += static_cast<Bytes>(area.end - area.start);
    }
  }
  // A process that is ending shows neither its files nor its mappings.
  if (!first.status().memory) return;

  const Bytes before = unmapped_ + mapped_;
  // A mapping that is still there names its own file, so it is no ground for claiming another. The ledgers may lag.
  const Bytes named = std::clamp<Bytes>(writers.now_mapped - then_mapped_, 0, files.empty() ? INT64_MAX : shared_areas);
  const Bytes fresh = std::max<Bytes>(0, written - written_.value_or(0) - named);
  Bytes budget = fresh + unspent_;
  if ((!files.empty() || !held_.empty()) && !claim(files, mapped, budget)) return;
  sum_up(files, mapped);
  // Writes too small to have been looked for are kept until they are enough.
  unspent_ = std::clamp<Bytes>(budget, 0, std::max(fresh, kLeastMove / 2));
  written_ = written;
  segment_rss_ = writers.segment_rss;
  then_mapped_ = writers.now_mapped;
  shared_ram_ = shared_ram_now_;
  scanned_ns_ = {scanned_ns_[1], began_ns};
  scanned_s_ = age_s;
  cost_s_ = os::thread_cpu_s() - began_s;
  hurried_s_ += is_hurried_ ? cost_s_ : 0;
  is_growing_ = unmapped_ + mapped_ > before;
  written_since_ = 0;
  pacing_ = unmapped_ + mapped_ != before ? kLeastPacing : std::clamp(pacing_ * 2, kLeastPacing, kMostPacing);
}

void RamFiles::follow_writes(const Writers& writers) {
  written_since_ = std::max(written_since_, written_by(writers) - written_.value_or(0));
}

// Since the scan, some may have been written, some removed, and some mapped.
Bytes RamFiles::resident(Bytes segment_rss) const {
  const Bytes not_mapped = shared_ram_now_ - shared_ram_ - std::max<Bytes>(0, segment_rss - segment_rss_);
  const Bytes scanned =
      std::clamp<Bytes>(not_mapped, 0, written_since_) + unmapped_ + std::max<Bytes>(0, mapped_ - segment_rss_);
  return std::max<Bytes>(
      0, scanned - std::max<Bytes>(0, segment_rss - segment_rss_ - std::max<Bytes>(0, shared_ram_now_ - shared_ram_)) -
             std::max<Bytes>(0, shared_ram_ - shared_ram_now_ - kLeastMove));
}

Account RamFiles::account(Bytes segment_rss) const {
  Account account = groups_;
  const Bytes more = resident(segment_rss) - unmapped_ - mapped_;
  take_off(account, -more, [](const OwnerKey&) { return true; });
  const auto largest = std::ranges::max_element(account, {}, [](const auto& row) { return row.second.resident; });
  if (more > 0 && largest != account.end()) largest->second.resident += more;
  return account;
}

}  // namespace memtrace::agent
