// An ELF file as the dynamic loader has mapped it into this process.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace memtrace::runtime {

struct LoadedModule {
  std::uintptr_t bias = 0;
  const char* name = nullptr;  // empty for the executable, null for no module
  std::span<const ElfW(Phdr)> segments;

  [[nodiscard]] const ElfW(Phdr) * segment_at(std::uintptr_t address) const {
    for (const auto& segment : segments) {
      if (segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz) return &segment;
    }
    return nullptr;
  }
};

}  // namespace memtrace::runtime
