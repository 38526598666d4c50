// One identity for a module, whether it is read from a process's memory or from its file.
#pragma once

#include <link.h>

#include <algorithm>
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

inline bool is_code(const Segment& segment) {
  return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_X)) == (PF_R | PF_X);
}

// Reading code makes it resident, and a program that runs in a segment of this size has most of it already.
constexpr std::uint64_t kMostHashedCode = 256 << 10;

// The build id or, as many cluster toolchains emit none, a hash. That is of the code if there is little, and else of
// its extent and of the unwind index, which says where each function begins. In files of format 1, it is always of the
// code. `read(segment, offset, size)` gives those bytes of a segment, or none if it cannot.
template <typename Read>
ModuleId module_id(std::span<const Segment> segments, Read read, std::uint64_t most_code = kMostHashedCode) {
  ModuleId id{};
  std::uint64_t code_bytes = 0;
  for (const Segment& segment : segments) {
    code_bytes += is_code(segment) ? segment.p_filesz : 0;
    if (segment.p_type != PT_NOTE) continue;
    const auto notes = read(segment, 0, segment.p_filesz);
    id = build_id_in(notes, segment.p_align == 8 ? 8 : 4);
    if (id.size != 0) return id;
  }
  std::uint64_t hash = 0;
  const auto add = [&hash](auto bytes) { hash = XXH3_64bits_withSeed(bytes.data(), bytes.size_bytes(), hash); };
  for (const Segment& segment : segments) {
    if (code_bytes <= most_code) {
      if (is_code(segment)) add(read(segment, 0, segment.p_filesz));
    } else if (is_code(segment)) {
      add(std::span<const std::uint64_t>(std::array{segment.p_vaddr, segment.p_memsz}));
    } else if (segment.p_type == PT_GNU_EH_FRAME) {
      constexpr std::uint64_t kPiece = 4096;
      for (std::uint64_t at = 0; at < segment.p_filesz; at += kPiece) {
        const auto piece = read(segment, at, std::min(kPiece, segment.p_filesz - at));
        if (piece.empty()) break;
        add(piece);
      }
    }
  }
  id.size = sizeof hash;
  std::memcpy(id.bytes.data(), &hash, sizeof hash);
  return id;
}

}  // namespace memtrace::layout
