// The rows of tables.h that say whether a process's live blocks are lost or held, and by what.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

// One scan of a process's memory.
struct Scan {
  static constexpr const char* kTable = "scans";
  static constexpr Summing kSumming{Summing::dropped};
  Moment time_s{};
  Duration pause_s{};
  Bytes read = 0;
  bool at_end = false;
  std::string problem{};  // why it failed, or why it could call nothing lost
  bool operator==(const Scan&) const = default;
  void columns(auto column) {
    column("time_s", time_s);
    column("pause_s", pause_s);
    column("read", read, kBytes);
    column("at_end", at_end);
    column("problem", problem);
  }
};

// What a scan found of one stack's live bytes.
struct Holding {
  static constexpr const char* kTable = "holdings";
  static constexpr Summing kSumming{Summing::dropped};
  std::int64_t scan = 0;  // counted within its process
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Bytes lost = 0;
  Bytes held = 0;
  Bytes unknown = 0;
  Bytes by_chain = 0;  // the part of `held` that its links account for
  bool operator==(const Holding&) const = default;
  void columns(auto column) {
    column("scan", scan);
    column("stack", stack);
    column("kind", kind);
    column("lost", lost, kBytes);
    column("held", held, kBytes);
    column("unknown", unknown, kBytes);
    column("by_chain", by_chain, kBytes);
  }
};

enum class LinkKind : std::uint8_t {
  block,            // `owner` is its class, if it has virtual functions
  global,           // of the library or Python module `owner`
  local,            // of the function `owner`
  per_thread,       // a thread-local variable
  registers,        // of a thread that is in the function `owner`
  object,           // of Python's type `name`
  attribute,        // of an instance of `owner`
  class_attribute,  // of the class `owner`
  key,              // of a dict; without a name if the blocks are under many
  folded,           // `count` links that are left out
};
inline constexpr std::array kLinkKindNames{"block",  "global",    "local",           "thread_local", "registers",
                                           "object", "attribute", "class_attribute", "key",          "folded"};
constexpr const auto& names_of(LinkKind /*any*/) { return kLinkKindNames; }

// A link of the commonest chain of a Holding. They run from the block out to the root.
struct HolderLink {
  static constexpr const char* kTable = "holder_links";
  static constexpr Summing kSumming{Summing::dropped};
  std::int64_t holding = 0;  // counted within its process
  LinkKind link = LinkKind::block;
  std::string name{};
  std::string owner{};
  FrameId stack = kRootFrame;  // that allocated a block, if that was recorded
  MemoryKind kind = MemoryKind::heap;
  Bytes size = 0;
  std::int64_t count = 1;  // of alike links in a row, as in a linked list
  bool operator==(const HolderLink&) const = default;
  void columns(auto column) {
    column("holding", holding);
    column("link", link);
    column("name", name);
    column("owner", owner);
    column("stack", stack);
    column("kind", kind);
    column("size", size, kBytes);
    column("count", count);
  }
};

}  // namespace memtrace
