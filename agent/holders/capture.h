// The part of a scan for which the process stands still: one pass over its memory.
#pragma once

#include "agent/holders/glibc_heap.h"
#include "agent/holders/python_heap.h"
#include "agent/holders/recorded_blocks.h"
#include "agent/holders/stopped_process.h"

namespace memtrace::agent::holders {

// Each thread's registers are in the snapshot, as if they lay beyond all memory.
constexpr Span registers_of(std::size_t thread) {
  constexpr Address kBytesEach = 64 << 10;
  return {kAddressEnd + thread * kBytesEach, kAddressEnd + (thread + 1) * kBytesEach};
}

// Whether an area is one whose words count. A device's never is: a read of it can have effects.
bool may_hold_pointers(const proc::Area& area);

// Its parts refer to each other, so it stays where it is made.
struct Capture {
  // The process must be stopped. Throws UserError.
  Capture(int pid, const std::string& ledger_path, RemoteMemory& memory, const std::optional<Python>& python,
          std::vector<ThreadFacts> its_threads);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  std::vector<ThreadFacts> threads;
  std::vector<proc::Area> areas;
  Snapshot snapshot;
  GlibcHeap heap;
  std::vector<Recorded> recorded;
  std::string unread;  // why there may be pointers that it lacks; empty if there are none
};

}  // namespace memtrace::agent::holders
