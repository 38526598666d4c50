// The device calls that are in flight, the copies by stack and direction, and those that were bad.
#pragma once

#include "runtime/ledger/device_blocks.h"

namespace memtrace::runtime {

class DeviceCalls {
 public:
  DeviceCalls(LedgerFile& file, DeviceBlocks& blocks) : file_(file), blocks_(blocks) {}

  // Returns its slot, or -1 if all are taken.
  int begin(const layout::DeviceCall& call) {
    layout::DevicePages* pages = blocks_.pages();
    for (std::size_t slot = 0; pages != nullptr && slot < pages->in_flight.size(); ++slot) {
      if (pages->in_flight[slot].began_ns != 0) continue;
      pages->in_flight[slot] = call;
      return static_cast<int>(slot);
    }
    return -1;
  }

  void end(int slot) {
    if (slot >= 0) blocks_.pages()->in_flight[slot].began_ns = 0;
  }

  // For calls whose end will not be seen.
  void end_all() {
    if (layout::DevicePages* pages = blocks_.pages()) pages->in_flight = {};
  }

  void count_copy(StackId stack, layout::Direction direction, std::uint64_t bytes, std::int64_t ns) {
    const std::int32_t index = sums_.index_of(file_, stack, static_cast<std::uint32_t>(direction),
                                              {static_cast<std::uint32_t>(stack), direction, 0, 0, 0});
    if (index < 0) return;
    ++sums_[index].count;
    sums_[index].bytes += static_cast<std::int64_t>(bytes);
    sums_[index].ns += ns;
  }

  // The first from each stack is kept, and the rest are counted.
  void add_bad_copy(const layout::DeviceCall& call) {
    layout::DevicePages* pages = blocks_.pages();
    for (std::size_t slot = 0; pages != nullptr && slot < pages->bad_copies.size(); ++slot) {
      layout::DeviceCall& kept = pages->bad_copies[slot];
      if (kept.began_ns == 0) kept = call;
      if (kept.stack != call.stack) continue;
      ++kept.count;
      return;
    }
  }

  bool has_bad_copy(std::uint32_t stack) {
    const layout::DevicePages* pages = blocks_.pages();
    return pages != nullptr && std::ranges::any_of(pages->bad_copies, [stack](const layout::DeviceCall& kept) {
             return kept.began_ns != 0 && kept.stack == stack;
           });
  }

  void close() { sums_.close(); }

 private:
  LedgerFile& file_;
  DeviceBlocks& blocks_;
  SumTable<layout::CopySum> sums_;
};

}  // namespace memtrace::runtime
