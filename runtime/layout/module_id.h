// One identity for a module, whether it is read from a process's memory or from its file.
#pragma once

#include <link.h>

#include <cstring>
#include <span>

#include "runtime/layout/ledger_layout.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace memtrace::layout {

using Segment = ElfW(Phdr);

inline ModuleId build_id_in(std::span<const std::uint8_t> notes, std::size_t alignment) {
  const auto padded = [alignment](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  ModuleId id{};
  for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value_at = padded(sizeof note + note.n_namesz);
    const std::size_t next_at = padded(value_at + note.n_descsz);
    if (value_at + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(&notes[sizeof note], "GNU", 4) == 0) {
      id.size = note.n_descsz < id.bytes.size() ? note.n_descsz : id.bytes.size();
      std::memcpy(id.bytes.data(), notes.data() + value_at, id.size);
      break;
    }
    if (next_at > notes.size()) break;
    notes = notes.subspan(next_at);
  }
  return id;
}

// The build id or, as many cluster toolchains emit none, a hash of the code. `bytes_of` gives a segment's contents.
template <typename BytesOf>
ModuleId module_id(std::span<const Segment> segments, BytesOf bytes_of) {
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const ModuleId id = build_id_in(bytes_of(segment), segment.p_align == 8 ? 8 : 4);
    if (id.size != 0) return id;
  }
  std::uint64_t hash = 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_X)) != (PF_R | PF_X)) continue;
    const std::span<const std::uint8_t> code = bytes_of(segment);
    hash = XXH3_64bits_withSeed(code.data(), code.size(), hash);
  }
  ModuleId id{.size = sizeof hash, .bytes = {}};
  std::memcpy(id.bytes.data(), &hash, sizeof hash);
  return id;
}

}  // namespace memtrace::layout
