// System calls that are safe inside malloc: they reach no hook, and none is a cancellation point.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <span>

namespace memtrace::runtime::kernel {

inline std::int64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline std::size_t whole_pages(std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return (size + page - 1) & ~(page - 1);
}

inline void* map(std::size_t size, int flags, int descriptor = -1, std::uint64_t offset = 0) {
  const long address = syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (address == -1) return nullptr;
  // By this a scan tells our tables from memory that the program has kept from forks, as RDMA does.
  if ((flags & MAP_ANONYMOUS) != 0) syscall(SYS_madvise, address, size, MADV_RANDOM);
  return reinterpret_cast<void*>(address);
}

// As `map`, for memory that a forked child must not inherit.
inline void* map_unforked(std::size_t size, int flags, int descriptor = -1, std::uint64_t offset = 0) {
  void* pages = map(size, flags, descriptor, offset);
  if (pages != nullptr) syscall(SYS_madvise, pages, size, MADV_DONTFORK);
  return pages;
}

inline void unmap(void* pages, std::size_t size) { syscall(SYS_munmap, pages, size); }

// Lets go of pages that another thread may still touch, by putting empty ones in their place.
inline void blank(void* pages, std::size_t size) {
  syscall(SYS_mmap, pages, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

class Descriptor {
 public:
  Descriptor(const char* path, int flags)
      : value_(static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW, 0600))) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (value_ >= 0) syscall(SYS_close, value_);
  }
  [[nodiscard]] int get() const { return value_; }

 private:
  int value_;
};

// glibc's own stat is a symbol of 2.33.
inline bool stat_at(const char* path, struct stat& status, int flags = 0) {
  return syscall(SYS_newfstatat, AT_FDCWD, path, &status, flags) == 0;
}

// The digits at the start of `text`, or 0. glibc's strtol is a symbol of 2.38.
inline std::int64_t number_in(const char* text) {
  std::int64_t number = 0;
  std::from_chars(text, text + std::strlen(text), number);
  return number;
}

// The number of bytes read from the start of the file, or -1.
inline long read_file(const char* path, void* buffer, std::size_t size) {
  const Descriptor file(path, O_RDONLY);
  return syscall(SYS_read, file.get(), buffer, size);
}

}  // namespace memtrace::runtime::kernel
