// The rows of tables.h that say whom a rank's resident pages belong to.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

enum class OwnerKind : std::uint8_t {
  site,           // the blocks of `stack`; of all the lesser stacks together if that is the root
  static_data,    // the symbol `label` of the module `path`, or the rest of that module's data
  thread_stacks,  // of the threads that `stack` started
  code,           // of the module `path`
  shared,         // a segment that no recorded call mapped
  files_in_ram,   // those whose paths fit `label`, of which `path` is one
  copy_on_write,  // copies of the blocks of `stack`, or of what `label` names
  allocator,      // free lists and arenas. The blocks of `stack` fence most of its holes
  page_tables,
  before_attach,
  unknown,
  // These two are no part of the need.
  file,  // mapped pages of `path` that the kernel can drop
  memtrace,
};
inline constexpr std::array kOwnerKindNames{
    "site",      "static",      "thread_stack",  "code",    "shared", "files_in_ram", "copy_on_write",
    "allocator", "page_tables", "before_attach", "unknown", "file",   "memtrace"};
constexpr const auto& names_of(OwnerKind /*any*/) { return kOwnerKindNames; }

constexpr bool is_needed(OwnerKind kind) { return kind != OwnerKind::file && kind != OwnerKind::memtrace; }

// The labels of the allocator's two owners.
inline constexpr std::string_view kMainHeap = "main heap";
inline constexpr std::string_view kArenas = "threads' arenas";

// Over all of a rank's processes. The `at_peak` of those that are needed add up to its peak.
struct Owner {
  static constexpr const char* kTable = "owners";
  OwnerKind owner = OwnerKind::unknown;
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  std::string label{};
  std::string path{};
  Bytes at_peak = 0;
  std::int64_t count = 0;   // of files, stacks, arenas or processes that copy, when it held most
  std::int64_t in_use = 0;  // of those stacks, the most whose threads can have been running
  bool operator==(const Owner&) const = default;
  void columns(auto column) {
    column("owner", owner);
    column("stack", stack);
    column("kind", kind);
    column("label", label);
    column("path", path);
    column("at_peak", at_peak, kBytes);
    column("count", count);
    column("in_use", in_use);
  }
};

// What an owner that has grown held at one reading. Each reading begins with a row for the whole rank.
struct OwnerSample {
  static constexpr const char* kTable = "owner_samples";
  Moment time_s{};
  std::optional<std::int64_t> owner;  // counted within its rank
  Bytes resident = 0;
  Bytes requested = 0;  // of a site
  bool operator==(const OwnerSample&) const = default;
  void columns(auto column) {
    column("time_s", time_s);
    column("owner", owner);
    column("resident", resident, kBytes);
    column("requested", requested, kBytes);
  }
};

}  // namespace memtrace
