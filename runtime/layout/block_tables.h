// Where a scan from outside finds a stopped process's recorded blocks, and how it tells the runtime's pages from the
// program's. The tables lie in the process's private memory, so this costs recording nothing.
#pragma once

#include <cstdint>

namespace memtrace::layout {

// A slot of the hash table of heap blocks. It is empty while `address` is 0.
struct HeapSlot {
  std::uint64_t address;
  std::uint64_t size : 44;
  std::uint64_t stack : 20;
  float weight;
  std::uint32_t born;
};

struct MappingSlot {
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t stack;
};

// How each table begins.
struct TableHead {
  std::uint64_t slots;  // their address
  std::uint64_t capacity;
  std::uint64_t used;
  std::uint64_t gap;  // only of the mappings: the index at which their unused slots begin
};

// The addresses of the two heads.
struct BlockTables {
  std::uint64_t heap;
  std::uint64_t mappings;
};

// With --holders, a process that grows waits as it ends until it has been scanned, or until its agent falls silent.
struct ScanAtEnd {
  std::int32_t agent;  // its pid while it wants a scan, or 0
  std::uint32_t endings_served;
  std::int64_t wait_until_ns;
};
constexpr std::int64_t kScanWaitNs = 5'000'000'000;

}  // namespace memtrace::layout
