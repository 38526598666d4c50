// The pages in which threads time their calls. Each thread writes its own record without the lock.
#pragma once

#include <utility>

#include "runtime/ledger/ledger_file.h"

namespace memtrace::runtime {

class OsCallPages {
 public:
  explicit OsCallPages(LedgerFile& file) : file_(file) {}

  // Null if there is no room.
  layout::ThreadCalls* add_thread(std::int32_t thread) {
    if (slow_ == nullptr)
      slow_ = static_cast<layout::SlowCalls*>(file_.extend(sizeof *slow_, file_.header().slow_calls_offset));
    if (slow_ == nullptr) return nullptr;
    constexpr std::uint32_t kLast = layout::kMaxTimedThreads - 1;
    if (threads_.size() > kLast) return &threads_[kLast];
    const std::int32_t index = threads_.append(file_, {threads_.size() == kLast ? 0 : thread, {}});
    return index < 0 ? nullptr : &threads_[index];
  }

  void add_slow_call(const layout::SlowCall& call) {
    if (slow_ == nullptr) return;
    slow_->ring[slow_->count % slow_->ring.size()] = call;
    __atomic_store_n(&slow_->count, slow_->count + 1, __ATOMIC_RELEASE);
  }

  void close() {
    threads_.close();
    if (slow_ != nullptr) kernel::unmap(std::exchange(slow_, nullptr), sizeof *slow_);
  }

 private:
  LedgerFile& file_;
  SectionWriter<layout::ThreadCalls, Access::unlocked> threads_;
  layout::SlowCalls* slow_ = nullptr;
};

}  // namespace memtrace::runtime
