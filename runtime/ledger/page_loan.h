// Reading a module's file through its mapping makes those pages resident, and as much as 2 MiB around each.
// A loan gives back the ones that the program did not have, so that its RSS is what it would have been.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <span>

#include "runtime/layout/loaded_module.h"
#include "runtime/ledger/kernel.h"

namespace memtrace::runtime {

// The module must stay loaded for as long as the loan lasts, as one does that has a frame on the thread's stack.
class PageLoan {
 public:
  struct Range {
    std::uintptr_t start;
    std::uintptr_t end;
  };

  // For the segment that holds `address`. One that is small, or can be written, is read without a loan.
  PageLoan(const LoadedModule& module, std::uintptr_t address);
  PageLoan(const PageLoan&) = delete;
  PageLoan& operator=(const PageLoan&) = delete;
  ~PageLoan() { give_back(); }

  // Call just before reading these bytes, which are a page's worth at most.
  void borrow(Range bytes);

  // Code and symbol tables get patched, by MPI and by us, and a patch that came just then would go with its page.
  // So from a segment that has those, only a range that is named here is given back.
  void allow(Range never_written);

 private:
  // One page table's worth. No fault maps pages beyond it.
  static constexpr std::size_t kWindowPages = 512;
  struct Window {
    Range range;
    std::bitset<kWindowPages> was_absent;
  };

  [[nodiscard]] bool covers(std::uintptr_t address) const;
  void open_window(std::uintptr_t address);
  void give_back();

  Range segment_{};
  Range allowed_{};
  std::optional<kernel::Descriptor> page_map_;
  std::array<Window, 3> windows_;
  std::size_t window_count_ = 0;
};

}  // namespace memtrace::runtime
