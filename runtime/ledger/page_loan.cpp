#include "runtime/ledger/page_loan.h"

#include <algorithm>
#include <utility>

namespace memtrace::runtime {
namespace {

// The kernel maps this much for one fault, so the program has most of a smaller segment already.
constexpr std::size_t kSmallSegmentBytes = 64 << 10;
constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;

}  // namespace

PageLoan::PageLoan(const LoadedModule& module, std::uintptr_t address) {
  const auto* segment = module.segment_at(address);
  if (segment == nullptr || (segment->p_flags & PF_W) != 0 || segment->p_memsz <= kSmallSegmentBytes) return;
  const std::uintptr_t start = module.bias + segment->p_vaddr;
  segment_ = {start & ~(kernel::whole_pages(1) - 1), kernel::whole_pages(start + segment->p_memsz)};
  const bool has_only_constants = segment->p_flags == PF_R && segment->p_offset != 0;
  if (has_only_constants) allowed_ = segment_;
}

void PageLoan::allow(Range never_written) {
  if (allowed_.end == 0) allowed_ = {kernel::whole_pages(never_written.start), never_written.end};
}

void PageLoan::borrow(Range bytes) {
  if (covers(bytes.start) && covers(bytes.end - 1)) return;
  if (window_count_ + 2 > windows_.size()) give_back();
  for (const std::uintptr_t address : {bytes.start, bytes.end - 1}) {
    if (!covers(address)) open_window(address);
  }
}

bool PageLoan::covers(std::uintptr_t address) const {
  const auto holds = [address](const Range& range) { return address >= range.start && address < range.end; };
  return !holds(segment_) || std::ranges::any_of(std::span(windows_).first(window_count_), holds, &Window::range);
}

void PageLoan::open_window(std::uintptr_t address) {
  const std::size_t page = kernel::whole_pages(1);
  const std::uintptr_t start = address & ~(kWindowPages * page - 1);
  Window& window = windows_[window_count_++];
  window = {{std::max(start, segment_.start), std::min(start + kWindowPages * page, segment_.end)}, {}};
  if (!page_map_) page_map_.emplace("/proc/self/pagemap", O_RDONLY);
  std::array<std::uint64_t, kWindowPages> entries;
  const long bytes = syscall(SYS_pread64, page_map_->get(), entries.data(),
                             (window.range.end - window.range.start) / page * sizeof entries[0],
                             window.range.start / page * sizeof entries[0]);
  for (long index = 0; index < bytes / long{sizeof entries[0]}; ++index)
    window.was_absent[index] = (entries[index] & kPresentOrSwapped) == 0;
}

void PageLoan::give_back() {
  const std::size_t page = kernel::whole_pages(1);
  for (const Window& window : std::span(windows_).first(std::exchange(window_count_, 0))) {
    const std::uintptr_t end = std::min(window.range.end, allowed_.end & ~(page - 1));
    for (std::uintptr_t at = std::max(window.range.start, allowed_.start); at < end; at += page) {
      const std::uintptr_t first = at;
      while (at < end && window.was_absent[(at - window.range.start) / page]) at += page;
      if (at != first) syscall(SYS_madvise, first, at - first, MADV_DONTNEED);
    }
  }
}

}  // namespace memtrace::runtime
