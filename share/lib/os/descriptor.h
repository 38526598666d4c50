// An owned file descriptor, and the packets that our processes pass over socket pairs.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace memtrace::os {

constexpr mode_t kPrivateMode = 0600;
// Of a result that the user may share: the umask or the folder's default ACL decides.
constexpr mode_t kSharedMode = 0666;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int value) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor();

  // Invalid on failure, with errno set.
  static Descriptor open(const std::filesystem::path& path, int flags, mode_t mode = kPrivateMode);
  // A file in memory, read from its start.
  static Descriptor holding(std::string_view bytes);
  static std::array<Descriptor, 2> packet_pair();

  explicit operator bool() const { return value_ >= 0; }
  [[nodiscard]] int get() const { return value_; }

  // From the start of the file. Null on failure.
  [[nodiscard]] std::optional<std::string> read_all(std::size_t limit) const;
  [[nodiscard]] bool write_all(std::string_view bytes) const;

  // A peer that has gone needs no packet, so failure is not reported.
  void send(std::string_view packet) const;
  // Waits for a packet, which is never empty. Null once the peer has gone.
  [[nodiscard]] std::optional<std::string> receive() const;
  [[nodiscard]] bool readable_by(double deadline_s) const;

  // flock, without waiting.
  [[nodiscard]] bool try_lock(int kind) const;

 private:
  int value_ = -1;
};

// Returns `result` unless it is negative; then throws std::system_error with errno.
int checked(int result, const std::string& what);

void close_descriptors_except(const std::vector<int>& kept);

}  // namespace memtrace::os
