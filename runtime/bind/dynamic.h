// A loaded module's dynamic tables, to read and to write.
#pragma once

#include "runtime/layout/loaded_module.h"

namespace memtrace::runtime {

// 0 if the module has no such entry.
std::uintptr_t dynamic_value(const LoadedModule& module, ElfW(Sxword) tag);

// Null if it has none.
template <typename T>
const T* dynamic_table(const LoadedModule& module, ElfW(Sxword) tag) {
  // The loader has already added the bias, unless the section is read-only, as the vDSO's is.
  const std::uintptr_t value = dynamic_value(module, tag);
  return reinterpret_cast<const T*>(value == 0 || value >= module.bias ? value : value + module.bias);
}

// Also where the page is read-only. No other thread may be relocating the module.
bool write_word(const LoadedModule& module, std::uintptr_t address, std::uintptr_t value);
// The same for rising addresses in one table, with one change of protection.
bool write_words(const LoadedModule& module, std::span<const std::uintptr_t> addresses, std::uintptr_t value);

// Calls `visit` with each relocation that names a symbol.
template <typename Visit>
void for_each_import(const LoadedModule& module, Visit visit) {
  const auto relocations = [&](ElfW(Sxword) table, ElfW(Sxword) size) {
    return std::span(dynamic_table<ElfW(Rela)>(module, table), dynamic_value(module, size) / sizeof(ElfW(Rela)));
  };
  // The relative ones come first. A large library has millions, whose pages need not be touched.
  const auto data = relocations(DT_RELA, DT_RELASZ).subspan(dynamic_value(module, DT_RELACOUNT));
  for (const auto& table : {relocations(DT_JMPREL, DT_PLTRELSZ), data}) {
    for (const auto& relocation : table) {
      if (ELF64_R_SYM(relocation.r_info) != 0 && relocation.r_addend == 0) visit(relocation);
    }
  }
}

}  // namespace memtrace::runtime
