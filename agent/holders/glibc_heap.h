// Finds the blocks of glibc's malloc by their headers, so that a chain can lead through blocks that were not recorded,
// and none leads through a freed one. A heap counts only if its sizes add up from its first byte to its last.
#pragma once

#include "agent/holders/snapshot.h"

namespace memtrace::agent::holders {

class GlibcHeap {
 public:
  // `main_heap` is the memory from brk.
  GlibcHeap(const RemoteMemory& memory, Snapshot& snapshot, Span main_heap)
      : memory_(memory), snapshot_(snapshot), main_heap_(main_heap) {}

  // With each window of private memory in turn. Returns the address up to which the window is a heap's.
  Address walk(const Window& window, Address from);
  void end_walk();

  // Whether a page outside any heap begins as a large block does. The snapshot gets no node for it.
  void look_for_large_block(const Window& window, Address page);
  [[nodiscard]] const std::vector<Span>& large_blocks() const { return large_blocks_; }

  // Small freed blocks look as if they were in use, while they wait in a thread's cache or an arena's fast bins.
  // Call it once the nodes are indexed. A block that `is_live` is never taken for freed.
  void mark_cached_blocks(const std::vector<Span>& libc_variables, const std::vector<Span>& thread_locals,
                          const std::function<bool(Address)>& is_live);

 private:
  struct Walk {
    Span heap;
    Address next;      // header
    Address previous;  // header, or 0
    std::size_t first_node;
  };

  void begin_walk(const Window& window, Address at);
  void step(const Window& window);
  void accept_walk(Address end);
  [[nodiscard]] Node* chunk_at(Address block, Address size) const;
  void free_list(Address block, Address header_bytes, const std::function<bool(Address)>& is_live);
  [[nodiscard]] std::vector<Address> cache_heads(Address cache) const;

  const RemoteMemory& memory_;
  Snapshot& snapshot_;
  Span main_heap_;
  std::optional<Walk> walk_;
  Address main_top_ = 0;
  std::vector<Address> arenas_;  // of the other threads
  std::vector<Span> large_blocks_;
  // From 2.32, a free list's pointers are disguised.
  std::pmr::deque<std::pair<Address, Address>> hidden_links_{arena()};
};

}  // namespace memtrace::agent::holders
