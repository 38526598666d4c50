// Tells the agent which call started the thread of each stack. libc uses a stack's address again, so few are kept.
#pragma once

#include "runtime/ledger/call_table.h"

namespace memtrace::runtime {

class StartedThreads {
 public:
  // A thread that finds no room is left out.
  void add(LedgerFile& file, std::uint64_t address, StackId stack) {
    const layout::StartedThread thread{address, static_cast<std::uint32_t>(stack)};
    Entry* entry = by_address_.place_for(address);
    if (entry == nullptr) return;
    if (entry->key != 0) {
      records_[entry->index] = thread;
    } else if (const std::int32_t index = records_.append(file, thread); index >= 0) {
      by_address_.fill(*entry, {address, static_cast<std::uint32_t>(index)});
    }
  }

  void close() {
    by_address_.clear();
    records_.close();
  }

 private:
  struct Entry {
    std::uint64_t key;
    std::uint32_t index;
  };

  FlatTable<Entry> by_address_;
  SectionWriter<layout::StartedThread> records_;
};

}  // namespace memtrace::runtime
