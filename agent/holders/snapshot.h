// A process's memory as a graph: the words that could be pointers, and the pieces that they lie in and lead to.
// It is taken in one pass, so that the process can go on while the graph is searched.
#pragma once

#include <algorithm>
#include <bitset>
#include <deque>

#include "agent/holders/arena.h"
#include "agent/holders/remote_memory.h"
#include "share/lib/proc/areas.h"

namespace memtrace::agent::holders {

constexpr Address kAddressEnd = Address{1} << 48;

enum class Piece : std::uint8_t {
  chunk,         // of glibc's heap, in use
  python_block,  // of Python's allocator, in use
  recorded,      // a block that only the ledger knows
  mapping,       // that the program made
  guessed,       // it begins as a large block of glibc's does
  // Those above can be lost or held.
  freed,
  unknown,  // of no known structure, so it may or may not be in use
  // The roots.
  program_globals,
  library_globals,
  thread_locals,
  stack,
  registers,
  python_frames,
};

enum class Reach : std::uint8_t { none, doubtful, inside, held };

using NodeId = std::uint32_t;
constexpr NodeId kNoNode = UINT32_MAX;

// There is one for each block of the process, so it is small.
struct [[gnu::packed]] Node {
  Address start : 49;
  Address size : 41;
  Piece piece : 4;
  Reach reach : 2;
  NodeId holder;

  static Node of(Span span, Piece piece) {
    Node node{};
    node.start = span.start;
    node.size = std::min(span.size(), (Address{1} << 41) - 1);
    node.piece = piece;
    node.holder = kNoNode;
    return node;
  }
  [[nodiscard]] Address end() const { return Address{start} + size; }
  [[nodiscard]] bool is_block() const { return piece < Piece::freed; }
};

struct Pointer {
  Address at;
  Address to;
  bool is_tagged;  // it has other bits above those of an address, so it is more likely a number
};

class Snapshot {
 public:
  explicit Snapshot(const std::vector<proc::Area>& areas);

  // A quick test that errs towards yes.
  [[nodiscard]] bool may_be_mapped(Address address) const { return mapped_[stretch_of(address % kAddressEnd)]; }

  // In the order of their addresses.
  void add_pointers(const Window& window);
  void forget_pointers(Span span);

  template <typename Visit>
  void for_each_pointer(Span span, Visit visit) const {
    for (auto section = first_section(span.start); section != sections_.end() && section->start < span.end; ++section) {
      for (auto word = first_word(*section, span.start); word != section->words.end(); ++word) {
        const Pointer pointer = unpack(*section, *word);
        if (pointer.at >= span.end) return;
        visit(pointer);
      }
    }
  }
  // 0 if the word there is none.
  [[nodiscard]] Address pointer_at(Address address) const;

  // They must be in order, and apart, by the time of `index_nodes`. The lookups need that call.
  std::pmr::deque<Node> nodes{arena()};
  void index_nodes();
  // The last that starts at or before the address.
  [[nodiscard]] NodeId node_before(Address address) const;
  [[nodiscard]] NodeId node_at(Address address) const;

  // The memory whose structure is known. Whatever part of it is in no node is not in use.
  std::vector<Span> understood;

 private:
  static constexpr Address kSectionBytes = 64 << 10;
  static constexpr int kPlaceShift = 51;
  static constexpr std::size_t kNodesPerIndex = 128;

  // Each word has its place in the section, then a bit for a tag, then the address.
  struct Section {
    Address start;
    std::pmr::vector<std::uint64_t> words{arena()};
  };

  // Finer for low addresses, which many integers look like.
  static std::size_t stretch_of(Address address) { return address >> 32 == 0 ? address >> 20 : 4096 + (address >> 30); }

  static Pointer unpack(const Section& section, std::uint64_t word) {
    return {section.start + (word >> kPlaceShift) * kWord, word % kAddressEnd, (word & kAddressEnd) != 0};
  }
  [[nodiscard]] std::vector<Section>::const_iterator first_section(Address address) const {
    return std::ranges::lower_bound(sections_, address - address % kSectionBytes, {}, &Section::start);
  }
  static std::pmr::vector<std::uint64_t>::const_iterator first_word(const Section& section, Address address) {
    if (address <= section.start) return section.words.begin();
    return std::ranges::lower_bound(section.words, (address - section.start) / kWord << kPlaceShift);
  }

  std::bitset<4096 + (kAddressEnd >> 30)> mapped_;
  std::vector<Section> sections_;
  std::vector<Address> index_;  // the starts of every so many nodes
};

}  // namespace memtrace::agent::holders
