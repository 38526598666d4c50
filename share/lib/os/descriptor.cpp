#include "share/lib/os/descriptor.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"

namespace memtrace::os {

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

Descriptor Descriptor::open(const std::filesystem::path& path, int flags, mode_t mode) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, mode));
}

Descriptor Descriptor::holding(std::string_view bytes) {
  // glibc has wrapped it only since 2.27.
  Descriptor file(
      checked(static_cast<int>(syscall(SYS_memfd_create, "memtrace", MFD_CLOEXEC)), "cannot make a file in memory"));
  checked(file.write_all(bytes) ? 0 : -1, "cannot write a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::array<Descriptor, 2> Descriptor::packet_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::optional<std::string> Descriptor::read_all(std::size_t limit) const {
  std::string bytes;
  std::array<char, 16384> chunk;
  while (bytes.size() <= limit) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(pread(value_, chunk.data(), chunk.size(), static_cast<off_t>(bytes.size())));
    if (size < 0) return std::nullopt;
    if (size == 0) return bytes;
    bytes.append(chunk.data(), size);
  }
  errno = EFBIG;
  return std::nullopt;
}

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(value_, bytes.data(), bytes.size()));
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

void Descriptor::send(std::string_view packet) const {
  ::send(value_, packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<std::string> Descriptor::receive() const {
  const auto peek = [this] { return TEMP_FAILURE_RETRY(recv(value_, nullptr, 0, MSG_PEEK | MSG_TRUNC)); };
  ssize_t size = peek();
  // A peer that left with packets unread is reported once, ahead of the packets that it sent.
  if (size < 0 && errno == ECONNRESET) size = peek();
  if (size <= 0) return std::nullopt;
  std::string packet(size, '\0');
  return recv(value_, packet.data(), packet.size(), 0) == size ? std::optional(packet) : std::nullopt;
}

bool Descriptor::readable_by(double deadline_s) const {
  pollfd item{value_, POLLIN, 0};
  return TEMP_FAILURE_RETRY(poll(&item, 1, static_cast<int>(time_until(deadline_s).count()))) > 0;
}

bool Descriptor::try_lock(int kind) const { return flock(value_, kind | LOCK_NB) == 0; }

int checked(int result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

void close_descriptors_except(const std::vector<int>& kept) {
  for (const std::string& name : names_in("/proc/self/fd")) {
    const int descriptor = std::stoi(name);
    if (std::ranges::find(kept, descriptor) == kept.end()) close(descriptor);
  }
}

}  // namespace memtrace::os
