#include "aggregator/analysis/leaks/causes.h"

#include <fmt/core.h>

#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::analysis {
namespace {

std::string note_on_copies(const NamedOwner& owner) {
  const std::string what = owner.place ? "the blocks from this line"
                           : !owner.path.empty()
                               ? "the static data " + text::printable(owner.label.empty() ? owner.path : owner.label)
                               : "their parent's small blocks";
  const bool is_python = owner.place && (owner.place->at.is_python || owner.place->component == kPythonComponent);
  return fmt::format("copies of {}, made page by page as {} and their parent write to them. {}", what,
                     text::counted(owner.count, "forked process"),
                     is_python ? "Python writes to each object that it reads: keep the data in a few arrays, such as "
                                 "NumPy's, and call gc.freeze() before the fork"
                               : "Keep what is written, such as counts and flags, apart from what is only read, or map "
                                 "it with MAP_SHARED");
}

std::string note_on_stacks(const NamedOwner& owner) {
  if (!owner.label.empty()) return "the main thread's stack, which deepens. Look for recursion that does not return";
  if (owner.count > 2 * owner.in_use) {
    return fmt::format(
        "the stacks of {}, of which at least {} have ended and were never joined. Call pthread_join or "
        "pthread_detach for each",
        text::counted(owner.count, "thread"), text::format_count(owner.count - owner.in_use));
  }
  return fmt::format(
      "the stacks of {} that still run. End and join those that are done, keep a fixed pool, or keep "
      "less on the stack",
      text::counted(owner.count, "thread"));
}

std::string note_on_allocator(const NamedOwner& owner) {
  if (owner.label != kMainHeap && owner.label != kArenas) {
    return fmt::format("freed memory that {} keeps. Set that allocator to give pages back sooner",
                       text::printable(owner.label));
  }
  const char* why = owner.place ? ", as blocks from this line stay between its holes. Allocate those beforehand or "
                                  "from a pool of their own, or call"
                                : ". Reuse large blocks, or call";
  return fmt::format("freed memory that malloc keeps{} malloc_trim(0) now and then{}", why,
                     owner.label == kArenas ? ". Most is in the arenas of threads: set MALLOC_ARENA_MAX=2" : "");
}

}  // namespace

std::string_view cause_of(const NamedOwner& owner) {
  switch (owner.kind) {
    case OwnerKind::copy_on_write:
      return "copy_on_write";
    case OwnerKind::thread_stacks:
      return "thread_stacks";
    case OwnerKind::files_in_ram:
      return "files_in_ram";
    case OwnerKind::allocator:
      return "allocator";
    case OwnerKind::site:
    case OwnerKind::static_data:
    case OwnerKind::shared:
      return "first_touch";
    default:
      return "";
  }
}

std::string note_on(const NamedOwner& owner) {
  constexpr const char* kBounded = "It ends when that is full: count all of it in the job's memory, or reuse its start";
  switch (owner.kind) {
    case OwnerKind::copy_on_write:
      return note_on_copies(owner);
    case OwnerKind::thread_stacks:
      return note_on_stacks(owner);
    case OwnerKind::allocator:
      return note_on_allocator(owner);
    case OwnerKind::files_in_ram:
      return fmt::format(
          "{} in RAM, {}{}. They count against the job's limit until they are removed: remove each "
          "once it has been read, or write them to a disk",
          text::counted(owner.count, "file"), owner.count > 1 ? "such as " : "", text::printable(owner.path));
    case OwnerKind::site:
      return fmt::format("pages of what this line reserved earlier, as they are first touched. {}", kBounded);
    case OwnerKind::static_data:
      return fmt::format("pages of the static data {} {}, as they are first touched. {}",
                         owner.label.empty() ? "of" : text::printable(owner.label) + " in",
                         text::printable(file_name(owner.path)), kBounded);
    case OwnerKind::shared:
      return fmt::format("pages of the shared segment {}, as they are first touched. {}", text::printable(owner.path),
                         kBounded);
    case OwnerKind::page_tables:
      return "page tables, for pages that lie far apart. Touch memory in longer runs, or unmap what is done with";
    default:
      return owner.label == kMainHeap
                 ? "the heap beyond all that malloc was seen to hand out. Look for a call of brk or sbrk"
                 : "anonymous pages that no recorded call mapped. Look for an allocator that makes raw system calls";
  }
}

}  // namespace memtrace::analysis
