#include "agent/holders/glibc_heap.h"

namespace memtrace::agent::holders {
namespace {

// A chunk's header is two words: the last of the chunk before it, and its own size with these flags.
constexpr Address kHeader = 2 * kWord;
constexpr Address kPreviousInUse = 1;
constexpr Address kIsMapped = 2;
constexpr Address kFlags = 7;
constexpr Address kSmallestChunk = 32;
constexpr Address kLargestCached = 1040;

// A thread's heap is aligned to its greatest size. It begins with its arena's address, its predecessor and its size.
constexpr Address kThreadHeapBytes = 64 << 20;
constexpr Address kFastBinBytes = 10 * kWord;  // in an arena, they come just before `top`
constexpr Address kBinBytes = 256 * kWord;     // with `top`
constexpr Address kCacheBins = 64;

bool is_whole_pages(Address bytes) { return bytes != 0 && bytes % 4096 == 0; }

// An arena's size depends on the release, but it ends with the memory that it has, and the most that it has had.
Address first_chunk_after(const Window& window, Address arena) {
  for (Address at = arena + kBinBytes; at < arena + kBinBytes + 256; at += kWord) {
    const Address now = window.at(at);
    const Address most = window.at(at + kWord);
    if (is_whole_pages(now) && is_whole_pages(most) && now <= most && most < Address{1} << 44)
      return (at + 2 * kWord + kHeader - 1) / kHeader * kHeader;
  }
  return 0;
}

}  // namespace

void GlibcHeap::begin_walk(const Window& window, Address at) {
  const std::size_t first_node = snapshot_.nodes.size();
  if (main_heap_.size() > 0 && main_heap_.start >= at && main_heap_.start - at < 4096) {
    walk_ = {main_heap_, (main_heap_.start + kHeader - 1) / kHeader * kHeader, 0, first_node};
    return;
  }
  if (at % kThreadHeapBytes != 0) return;
  const Address arena = window.at(at);
  const Address size = window.at(at + 2 * kWord);
  const Address header_bytes = arena % kThreadHeapBytes;  // as its arena follows the header of its first heap
  if ((header_bytes != 32 && header_bytes != 48) || !is_whole_pages(size) || size > kThreadHeapBytes) return;
  const bool has_arena = arena == at + header_bytes;
  const Address first = has_arena ? first_chunk_after(window, arena) : at + header_bytes;
  if (first == 0) return;
  if (has_arena) arenas_.push_back(arena);
  walk_ = {{at, at + size}, first, 0, first_node};
}

void GlibcHeap::accept_walk(Address end) {
  snapshot_.understood.push_back({walk_->heap.start, end});
  walk_.reset();
}

void GlibcHeap::end_walk() {
  if (walk_) snapshot_.nodes.resize(walk_->first_node);
  walk_.reset();
}

void GlibcHeap::step(const Window& window) {
  Walk& walk = *walk_;
  const Address at = walk.next;
  const Address field = window.at(at + kWord);
  const Address size = field & ~kFlags;
  const bool is_main = walk.heap.start == main_heap_.start;
  if (walk.previous != 0 && (field & kPreviousInUse) != 0) {
    snapshot_.nodes.push_back(Node::of({walk.previous + kHeader, at + kWord}, Piece::chunk));
  } else if (walk.previous != 0 && window.at(at) != at - walk.previous) {
    return end_walk();
  }
  // Chunks that are too small to be real close a heap that could not grow in place.
  if (size < kSmallestChunk && walk.previous != 0 && (is_main ? size == kHeader : walk.heap.end - at <= 2 * kHeader))
    return accept_walk(is_main ? at + kHeader : walk.heap.end);
  if (size < kSmallestChunk || size % kHeader != 0 || (field & kIsMapped) != 0 || size > walk.heap.end - at)
    return end_walk();
  if (at + size == walk.heap.end) {
    if (is_main) main_top_ = at;
    return accept_walk(walk.heap.end);
  }
  if (size <= kLargestCached) {
    const Address block = at + kHeader;
    const Address link = (window.has(block) ? window.at(block) : memory_.get(block)) ^ block >> 12;
    if (link % kHeader == 0 && link < kAddressEnd && snapshot_.may_be_mapped(link))
      hidden_links_.emplace_back(block, link);
  }
  walk.previous = std::exchange(walk.next, at + size);
}

Address GlibcHeap::walk(const Window& window, Address from) {
  if (walk_ && walk_->next < window.start) end_walk();
  if (!snapshot_.understood.empty() && snapshot_.understood.back().has(from))
    return std::min(window.end, snapshot_.understood.back().end);
  if (!walk_) begin_walk(window, from);
  if (!walk_) return from;
  const Address end = std::min(window.end, walk_->heap.end);
  while (walk_ && walk_->next < window.end) step(window);
  return end;
}

void GlibcHeap::look_for_large_block(const Window& window, Address page) {
  const Address size = window.at(page + kWord) - kIsMapped;
  if (window.at(page) == 0 && is_whole_pages(size) && size < kAddressEnd)
    large_blocks_.push_back({page + kHeader, page + size});
}

// Null unless a chunk of that size is in use there. A size of 0 is any that a cache takes.
Node* GlibcHeap::chunk_at(Address block, Address size) const {
  const NodeId id = snapshot_.node_at(block);
  if (id == kNoNode) return nullptr;
  Node& node = snapshot_.nodes[id];
  const bool fits = size == 0 ? node.size + kWord <= kLargestCached : node.size + kWord == size;
  return node.piece == Piece::chunk && node.start == block && fits ? &node : nullptr;
}

// A fast bin's pointers lead to headers, and a cache's to blocks.
void GlibcHeap::free_list(Address block, Address header_bytes, const std::function<bool(Address)>& is_live) {
  for (Node* node = chunk_at(block, 0); node != nullptr && !is_live(node->start);) {
    node->piece = Piece::freed;
    const Address start = node->start;
    const Address size = node->size + kWord;
    const auto hidden = std::ranges::lower_bound(hidden_links_, std::pair(start, Address{0}));
    node = hidden != hidden_links_.end() && hidden->first == start ? chunk_at(hidden->second + header_bytes, size)
                                                                   : nullptr;
    if (node == nullptr) node = chunk_at(snapshot_.pointer_at(start) + header_bytes, size);
  }
}

// A thread's cache is counts, and then the first block of each size. Empty if this is no cache.
std::vector<Address> GlibcHeap::cache_heads(Address cache) const {
  struct Shape {
    Address chunk_bytes;
    Address counts_bytes;
  };
  constexpr std::array<Shape, 3> kShapes{{{0x250, 64}, {0x290, 128}, {0x300, 152}}};  // from 2.26, 2.30 and 2.42
  const auto* shape =
      std::ranges::find_if(kShapes, [&](const Shape& each) { return chunk_at(cache, each.chunk_bytes) != nullptr; });
  if (shape == kShapes.end()) return {};
  const Address first = cache + shape->counts_bytes;
  std::vector<Address> heads;
  bool is_cache = true;
  snapshot_.for_each_pointer({first, first + kCacheBins * kWord}, [&](const Pointer& head) {
    is_cache &= chunk_at(head.to, kSmallestChunk + (head.at - first) / kWord * kHeader) != nullptr;
    heads.push_back(head.to);
  });
  return is_cache ? heads : std::vector<Address>();
}

void GlibcHeap::mark_cached_blocks(const std::vector<Span>& libc_variables, const std::vector<Span>& thread_locals,
                                   const std::function<bool(Address)>& is_live) {
  std::vector<Address> heads;
  for (const Span& span : thread_locals) {
    snapshot_.for_each_pointer(
        span, [&](const Pointer& pointer) { std::ranges::copy(cache_heads(pointer.to), std::back_inserter(heads)); });
  }
  for (const Address head : heads) free_list(head, 0, is_live);

  std::vector<Span> fast_bins;
  fast_bins.reserve(arenas_.size() + 1);
  for (const Address arena : arenas_) fast_bins.push_back({arena + kWord, arena + 2 * kWord + kFastBinBytes});
  Address top_at = 0;
  for (const Span& span : libc_variables) {
    snapshot_.for_each_pointer(span, [&](const Pointer& pointer) {
      if (top_at == 0 && pointer.to == main_top_) top_at = pointer.at;
    });
  }
  if (top_at != 0) fast_bins.push_back({top_at - kFastBinBytes, top_at});
  std::vector<Pointer> bins;
  for (const Span& span : fast_bins) snapshot_.for_each_pointer(span, [&](const Pointer& bin) { bins.push_back(bin); });
  // The main arena is one of libc's variables, and a pointer to a header seems to lead into the block before it.
  for (const Pointer& bin : bins) {
    if (chunk_at(bin.to + kHeader, 0) != nullptr) snapshot_.forget_pointers({bin.at, bin.at + kWord});
    free_list(bin.to + kHeader, kHeader, is_live);
  }
  if (top_at != 0) snapshot_.forget_pointers({top_at, top_at + kBinBytes});
}

}  // namespace memtrace::agent::holders
