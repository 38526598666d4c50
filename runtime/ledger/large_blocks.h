// Tells the agent where the large live blocks lie, so that it can see how much of each was ever touched.
#pragma once

#include "runtime/ledger/call_table.h"
#include "runtime/ledger/chance.h"

namespace memtrace::runtime {

class LargeBlocks {
 public:
  explicit LargeBlocks(LedgerFile& file) : file_(file) {}

  // A block that finds no slot is left out.
  void add(std::uint64_t address, std::uint64_t size, StackId stack) {
    if (size < kAlwaysRecorded) return;
    if (slots_ == nullptr)
      slots_ = static_cast<layout::LargeBlock*>(file_.extend(kBytes, file_.header().large_blocks_offset));
    if (auto* slot = find(address, 0)) *slot = {address, size, static_cast<std::uint32_t>(stack)};
  }

  void remove(std::uint64_t address, std::uint64_t size) {
    if (size < kAlwaysRecorded) return;
    if (auto* slot = find(address, address)) *slot = {};
  }

  void close() {
    if (slots_ != nullptr) kernel::unmap(std::exchange(slots_, nullptr), kBytes);
  }

 private:
  static constexpr std::size_t kBytes = layout::kLargeBlocks * sizeof(layout::LargeBlock);
  static constexpr std::size_t kProbes = 16;

  [[nodiscard]] layout::LargeBlock* find(std::uint64_t address, std::uint64_t wanted) const {
    for (std::size_t probe = 0; slots_ != nullptr && probe < kProbes; ++probe) {
      layout::LargeBlock& slot = slots_[((address * 0x9e37'79b9'7f4a'7c15 >> 32) + probe) % layout::kLargeBlocks];
      if (slot.address == wanted) return &slot;
    }
    return nullptr;
  }

  LedgerFile& file_;
  layout::LargeBlock* slots_ = nullptr;
};

}  // namespace memtrace::runtime
