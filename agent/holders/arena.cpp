#include "agent/holders/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>
#include <utility>

namespace memtrace::agent::holders {
namespace {

class Arena : public std::pmr::memory_resource {
  static constexpr std::size_t kHugePage = 2 << 20;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    while (std::align(alignment, bytes, next_, left_) == nullptr) grow(bytes);
    left_ -= bytes;
    return std::exchange(next_, static_cast<char*>(next_) + bytes);
  }
  void do_deallocate(void* /*block*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  // What it maps counts against the scanner's limit, so it grows by an eighth.
  void grow(std::size_t bytes) {
    left_ = std::max(bytes, mapped_ / 8) + 2 * kHugePage;
    next_ = mmap(nullptr, left_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (next_ == MAP_FAILED) {
      left_ = 0;
      throw std::bad_alloc();
    }
    madvise(next_, left_, MADV_HUGEPAGE);
    mapped_ += left_;
  }

  void* next_ = nullptr;
  std::size_t left_ = 0;
  std::size_t mapped_ = 0;
};

}  // namespace

std::pmr::memory_resource* arena() {
  static Arena only;
  return &only;
}

}  // namespace memtrace::agent::holders
