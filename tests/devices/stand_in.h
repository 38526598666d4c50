// The two devices behind every stand-in driver. Their memory is addresses that cannot be read.
// Each process tells the stand-in monitors of its use in a file `device.PID`, which a test can write for another job's.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

// Defines each of these as a function that returns 0, whatever the header says that it takes.
#if defined(__x86_64__)
#define RETURN_ZERO "xor %eax, %eax\n ret"
#else
#define RETURN_ZERO "mov w0, #0\n ret"
#endif
#define SUCCEED(...)                                  \
  asm(".pushsection .text\n .irp name, " #__VA_ARGS__ \
      "\n .globl \\name\n .type \\name, %function\n"  \
      "\\name: " RETURN_ZERO "\n .size \\name, . - \\name\n .endr\n .popsection");

namespace stand_in {

constexpr int kDevices = 2;
constexpr std::uint64_t kTotal = 16ULL << 30;
constexpr std::uint64_t kContext = 300 << 20;
constexpr std::uint64_t kMostPinned = 1ULL << 30;
constexpr unsigned kBusy = 40;

// Each thread has its own, as in the real drivers.
inline thread_local int device = 0;

// The devices are then two parts of one card.
inline bool has_parts() { return std::getenv("STAND_IN_PARTS") != nullptr; }

inline std::array<std::uint8_t, 16> uuid_of(int number) {
  return {0x1a, 0x2b, 0x3c, 0x4d, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, static_cast<std::uint8_t>(0xf0 + number)};
}

// Of another process's memory: see expected.h.
template <typename Handle>
void* address_in(const Handle& handle) {
  void* address = nullptr;
  std::memcpy(&address, &handle, sizeof address);
  return address;
}

struct Use {
  unsigned pid;
  std::uint64_t bytes;
};

inline std::vector<Use> uses_of(int number) {
  const char* shift = std::getenv("STAND_IN_PID_SHIFT");  // as if it were another namespace's
  std::vector<Use> uses;
  for (const auto& entry : std::filesystem::directory_iterator(std::getenv("STAND_IN_FOLDER"))) {
    int where = -1;
    std::uint64_t bytes = 0;
    if (entry.path().stem() != "device" || !(std::ifstream(entry.path()) >> where >> bytes) || where != number)
      continue;
    const unsigned long pid = std::stoul(entry.path().extension().string().substr(1));
    uses.push_back({static_cast<unsigned>(pid + (shift == nullptr ? 0 : std::stoul(shift))), bytes});
  }
  return uses;
}

inline std::uint64_t used_of(int number) {
  std::uint64_t sum = 0;
  for (const Use& use : uses_of(number)) sum += use.bytes;
  return sum;
}

// What a monitor's first call returns, unless it is told to hang or crash.
inline int start_monitor() {
  const char* fault = std::getenv("STAND_IN_MONITOR");
  if (fault == nullptr) return 0;
  if (fault == std::string("crashes")) std::abort();
  if (fault == std::string("hangs")) sleep(120);
  return 9;
}

class Driver {
 public:
  explicit Driver(std::uintptr_t start = 0x2000'0000'0000) : next_(reinterpret_cast<char*>(start)) {}

  // Null if it does not fit.
  void* allocate(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    publish();
    if (size > kTotal || used_of(device) + size > kTotal) return nullptr;
    char* block = next_;
    next_ += (size + 511) / 512 * 512;
    blocks_[block] = size;
    publish();
    return block;
  }

  static void* pin(std::uint64_t size) { return size > kMostPinned ? nullptr : std::aligned_alloc(4096, size); }

  void release(void* block) {
    const std::lock_guard lock(mutex_);
    blocks_.erase(static_cast<char*>(block));
    publish();
  }

  void reset() {
    const std::lock_guard lock(mutex_);
    blocks_.clear();
    publish();
  }

  // The start and size of the block that holds the address, or zeros.
  std::pair<char*, std::uint64_t> range_of(const void* address) {
    const std::lock_guard lock(mutex_);
    for (const auto& block : blocks_) {
      if (address >= block.first && address < block.first + block.second) return block;
    }
    return {};
  }

  // It blocks while the test keeps a file of this name.
  static int copy() {
    while (access("stall", F_OK) == 0) usleep(5000);
    return 0;
  }

  static void read_memory(std::size_t* free, std::size_t* total) {
    copy();
    *free = kTotal - used_of(device);
    *total = kTotal;
  }

 private:
  void publish() const {
    std::uint64_t bytes = kContext;
    for (const auto& [block, size] : blocks_) bytes += size;
    const std::string draft = "draft-device." + std::to_string(getpid());
    std::ofstream(draft) << device << ' ' << bytes;
    std::filesystem::rename(draft, draft.substr(6));
  }

  std::mutex mutex_;
  std::map<char*, std::uint64_t> blocks_;
  char* next_;
};

}  // namespace stand_in
