// A zeroed array in pages of its own, for tables that cannot use malloc.
#pragma once

#include <utility>

#include "runtime/ledger/allowance.h"
#include "runtime/ledger/kernel.h"

namespace memtrace::runtime {

template <typename T>
class PageArray {
 public:
  PageArray() = default;
  // Empty if there is no memory, or the allowance is spent.
  explicit PageArray(std::size_t size) {
    if (!allowance::take(size * sizeof(T))) return;
    items_ = static_cast<T*>(kernel::map_unforked(size * sizeof(T), MAP_PRIVATE | MAP_ANONYMOUS));
    size_ = items_ == nullptr ? 0 : size;
    allowance::give_back((size - size_) * sizeof(T));
  }
  PageArray(const PageArray&) = delete;
  PageArray& operator=(const PageArray&) = delete;
  ~PageArray() {
    if (items_ != nullptr) kernel::unmap(items_, bytes());
    allowance::give_back(bytes());
  }

  void swap(PageArray& other) {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }
  T& operator[](std::size_t index) const { return items_[index]; }

 private:
  T* items_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace memtrace::runtime
