// The names that a program gives its regions, and that its frameworks give their blocks, as a tree of bounded size.
// Threads find names, and enter and leave regions, without the lock. So its pages are never unmapped.
#pragma once

#include <atomic>
#include <string_view>

#include "runtime/ledger/ledger_file.h"

namespace memtrace::runtime {

struct Name {
  std::uint64_t key;
  std::uint64_t family;  // the key that it has with its numbers left out
  Name* parent;
  std::uint32_t depth;
  layout::NameKind kind;
  layout::NameText text;

  // These are of a region.
  layout::Region* record;
  std::uint32_t number;  // of that record, counted from 1
  std::array<layout::Level, 3> net_at_opening;
};

class Names;

// The regions that a thread is in.
struct OpenRegions {
  const Names* names = nullptr;  // what `innermost` is of. A fork or an attach brings others
  Name* innermost = nullptr;
  std::uint32_t unnamed = 0;  // those inside it that found no room
  bool is_main = false;
};
[[gnu::visibility("hidden")]] extern constinit thread_local OpenRegions open_regions;

class Names {
 public:
  // Those of the present ledger, for whoever holds its lock.
  static inline constinit Names* metered = nullptr;

  // Null if there is no memory.
  static Names* create(std::uint32_t most);

  // Null unless it has been added. Once many siblings differ only in their numbers, the rest have one name, with `#`.
  [[nodiscard]] Name* find(const Name* parent, layout::NameKind kind, std::string_view text) const;
  [[nodiscard]] bool has_room_under(const Name* parent) const;

  void enter(Name& region);
  // The calling thread's innermost.
  void leave();
  // A thread that is in no region of its own works for the main thread's, as OpenMP's threads do.
  [[nodiscard]] Name* region_of_thread() const {
    const bool has_own = open_regions.names == this && open_regions.innermost != nullptr;
    return has_own ? open_regions.innermost : main_region_.load(std::memory_order_acquire);
  }

  // These need the ledger's lock.

  // Null if there is no room.
  Name* add(LedgerFile& file, Name* parent, layout::NameKind kind, std::string_view text);
  // To the calling thread's regions.
  void charge(MemoryKind kind, std::int64_t bytes, double variance) const;
  [[nodiscard]] std::size_t bytes() const { return sizeof index_ + count_ * sizeof(Name); }
  void close();

 private:
  [[nodiscard]] Name* with_key(std::uint64_t key) const;
  void move_thread_to(Name* region);

  std::atomic<std::uint32_t> count_;
  std::uint32_t most_;
  SectionWriter<layout::Region, Access::unlocked> records_;
  std::array<std::atomic<Name*>, std::size_t{2} * layout::kMaxNames> index_;
  std::array<Name, layout::kMaxNames> names_;
  std::atomic<Name*> main_region_;  // written often, so far from what every thread reads
};

}  // namespace memtrace::runtime
