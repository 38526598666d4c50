// Items with a `start` and an `end` that do not overlap, found by any address inside them.
#pragma once

#include <algorithm>

#include "runtime/ledger/page_array.h"

namespace memtrace::runtime {

template <typename Item>
class SortedRanges {
 public:
  // Null if none holds the address.
  [[nodiscard]] Item* find(std::uintptr_t address) const {
    const std::size_t index = first_starting_below(address + 1);
    return index < size_ && at(index).end > address ? &at(index) : nullptr;
  }

  // False if there is no memory.
  [[nodiscard]] bool insert(const Item& item) {
    if (size_ == items_.size()) {
      PageArray<Item> larger(size_ * 2 + 128);
      if (larger.size() == 0) return false;
      std::copy_n(items_.begin(), size_, larger.begin());
      items_.swap(larger);
      gap_ = size_;
    }
    move_gap(first_starting_below(item.start));
    items_[gap_++] = item;
    ++size_;
    return true;
  }

  // Calls `visit` with each as it goes, highest first.
  template <typename Visit>
  void erase_overlapping(std::uintptr_t start, std::uintptr_t end, Visit visit) {
    const std::size_t first = first_starting_below(end);
    std::size_t last = first;
    for (; last < size_ && at(last).end > start; ++last) visit(at(last));
    if (first == last) return;
    move_gap(first);
    size_ -= last - first;
  }

  template <typename Test>
  void erase_if(Test test) {
    move_gap(size_);
    gap_ = size_ = std::remove_if(items_.begin(), items_.begin() + size_, test) - items_.begin();
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t index = 0; index < size_; ++index) visit(at(index));
  }

  void clear() {
    PageArray<Item>().swap(items_);
    size_ = gap_ = 0;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return items_.bytes(); }

 private:
  [[nodiscard]] Item& at(std::size_t index) const {
    return items_[index < gap_ ? index : index + items_.size() - size_];
  }

  [[nodiscard]] std::size_t first_starting_below(std::uintptr_t address) const {
    std::size_t low = 0;
    for (std::size_t high = size_; low < high;) {
      const std::size_t middle = (low + high) / 2;
      at(middle).start >= address ? low = middle + 1 : high = middle;
    }
    return low;
  }

  void move_gap(std::size_t index) {
    Item* items = items_.begin();
    const std::size_t room = items_.size() - size_;
    if (room != 0 && index < gap_) std::copy_backward(items + index, items + gap_, items + gap_ + room);
    if (room != 0 && index > gap_) std::copy(items + gap_ + room, items + index + room, items + gap_);
    gap_ = index;
  }

  // Highest first. The unused room lies where the last change was, since the next is as a rule beside it.
  // These three are a layout::TableHead.
  PageArray<Item> items_;
  std::size_t size_ = 0;
  std::size_t gap_ = 0;
};

}  // namespace memtrace::runtime
