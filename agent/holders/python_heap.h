// What a scan needs to know of CPython 3.11 to 3.14: the blocks of its allocator, its frames, and which of its
// pointers keep nothing alive.
#pragma once

#include "agent/holders/modules.h"
#include "agent/holders/snapshot.h"

namespace memtrace::agent::holders {

struct Python {
  static constexpr Address kType = 8;        // in every object
  static constexpr Address kBase = 256;      // in a type
  static constexpr Address kBasicSize = 32;  // in a type
  static constexpr Address kModuleDict = 16;
  // Before a container: the next and the previous in the garbage collector's list, with flags in their low bits.
  static constexpr Address kCollectorHeader = 16;

  int minor = 0;
  // The addresses of its types.
  Address type = 0;
  Address module = 0;
  Address code = 0;
  Address integer = 0;
  Address weak_reference = 0;
  Address code_bytes = 0;  // before its instructions
  Address finalizing = 0;  // the word that is set as it shuts down; 0 if a program that goes on has embedded it

  // Null if the process has none, or one that we cannot read.
  static std::optional<Python> find(const Modules& modules, const RemoteMemory& memory);

  // Adds the nodes of the pool or the frames that begin at this page, if any do, and returns their end.
  // An integer is rewritten as the address that it may be, since ctypes keeps pointers so.
  Address take_page(const Window& window, Address page, Snapshot& snapshot) const;

  // 0 unless an object lies there.
  [[nodiscard]] Address type_of(const Snapshot& snapshot, Address object) const;
  // A link in the garbage collector's lists, which join all containers, or a weak reference.
  [[nodiscard]] bool is_weak(const Snapshot& snapshot, const Pointer& pointer) const;
  // All of it, but for a code object's instructions: their caches point to what others own.
  [[nodiscard]] Span holding_part(const Snapshot& snapshot, const Node& node) const;
  // The addresses of the module objects.
  [[nodiscard]] std::vector<Address> modules(const Snapshot& snapshot) const;
};

}  // namespace memtrace::agent::holders
