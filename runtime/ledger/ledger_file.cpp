#include "runtime/ledger/ledger_file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>

#include "runtime/ledger/allowance.h"
#include "runtime/ledger/join_text.h"
#include "runtime/ledger/kernel.h"

namespace memtrace::runtime {
namespace {

constexpr std::int64_t kRetryAfterNs = 100'000'000;
constexpr std::size_t kSmallLedgerBytes = 256 << 10;
constexpr std::size_t kRoomLeftBytes = 256 << 10;

// Growing a file past `ulimit -f` would raise SIGXFSZ in the program.
bool within_file_limit(std::size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

// The program needs /dev/shm too, and so do the agents, which may not have started yet.
bool leaves_room(int descriptor, std::size_t bytes) {
  struct statfs system {};
  return fstatfs(descriptor, &system) != 0 || system.f_blocks == 0 ||
         system.f_bavail * static_cast<std::size_t>(system.f_bsize) >= bytes + kRoomLeftBytes;
}

bool reserve(int descriptor, std::size_t offset, std::size_t bytes) {
  long result = 0;
  do {
    result = syscall(SYS_fallocate, descriptor, 0, offset, bytes);
  } while (result != 0 && errno == EINTR);
  return result == 0;
}

std::uint64_t pid_namespace() {
  struct stat status {};
  return kernel::stat_at("/proc/self/ns/pid", status) ? status.st_ino : 0;
}

}  // namespace

bool LedgerFile::create(const char* folder) {
  const std::int64_t now = kernel::clock_ns();
  // The time comes first, so that names sort a parent before its child and an exec after what it replaced.
  if (!join_text(path_, {folder, "/", Digits(now, 20).text(), "-", Digits(getpid()).text(), layout::kLedgerSuffix}))
    return false;

  std::uint64_t offset = 0;
  header_ = static_cast<layout::Header*>(extend(sizeof(layout::Header), offset, Access::unlocked));
  if (header_ == nullptr) {
    unlink(path_.data());
    return false;
  }
  header_->version = layout::kLedgerVersion;
  header_->pid = getpid();
  header_->parent_pid = getppid();
  header_->pid_namespace = pid_namespace();
  header_->started_ns = now;
  join_text(header_->command, {program_invocation_short_name});
  return true;
}

void LedgerFile::close() { kernel::blank(header_, sizeof *header_); }

void* LedgerFile::extend(std::size_t bytes, std::uint64_t& offset, Access access) {
  if (retry_at_ns_ != 0 && kernel::clock_ns() < retry_at_ns_) return nullptr;
  bytes = kernel::whole_pages(bytes);
  if (!allowance::take(bytes)) return nullptr;
  void* pages = nullptr;
  if (within_file_limit(size_ + bytes)) {
    const kernel::Descriptor file(path_.data(), size_ == 0 ? O_RDWR | O_CREAT | O_EXCL : O_RDWR);
    const auto map = access == Access::locked ? kernel::map_unforked : kernel::map;
    const bool may_grow = size_ + bytes <= kSmallLedgerBytes || leaves_room(file.get(), bytes);
    if (may_grow && reserve(file.get(), size_, bytes)) pages = map(bytes, MAP_SHARED, file.get(), size_);
  }
  if (pages == nullptr) {
    allowance::give_back(bytes);
    retry_at_ns_ = kernel::clock_ns() + kRetryAfterNs;
    return nullptr;
  }
  offset = size_;
  size_ += bytes;
  return pages;
}

}  // namespace memtrace::runtime
