#include "runtime/bind/got.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace memtrace::runtime {
namespace {

const ElfW(Phdr) * segment_of_type(const LoadedModule& module, ElfW(Word) type) {
  for (const auto& segment : module.segments) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

std::uintptr_t dynamic_value(const LoadedModule& module, ElfW(Sxword) tag) {
  const auto* segment = segment_of_type(module, PT_DYNAMIC);
  if (segment == nullptr) return 0;
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.bias + segment->p_vaddr); entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader has already added the bias to these entries.
template <typename T>
const T* dynamic_table(const LoadedModule& module, ElfW(Sxword) tag) {
  return reinterpret_cast<const T*>(dynamic_value(module, tag));
}

bool write_slot(const LoadedModule& module, std::uintptr_t slot, void* function) {
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = slot & ~(page_size - 1);
  const auto* relro = segment_of_type(module, PT_GNU_RELRO);
  const bool read_only = relro != nullptr && slot >= module.bias + relro->p_vaddr &&
                         page + page_size <= module.bias + relro->p_vaddr + relro->p_memsz;
  if (read_only && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(reinterpret_cast<void**>(slot), function, __ATOMIC_RELAXED);
  if (read_only) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  return true;
}

bool redirect_in(const LoadedModule& module, ElfW(Sxword) table, ElfW(Sxword) size,
                 std::span<const Redirect> redirects) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  const std::span relocations(dynamic_table<ElfW(Rela)>(module, table),
                              dynamic_value(module, size) / sizeof(ElfW(Rela)));
  for (const auto& relocation : relocations) {
    const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    if (symbol.st_shndx != SHN_UNDEF || relocation.r_addend != 0) continue;
    for (const Redirect& redirect : redirects) {
      if (std::strcmp(names + symbol.st_name, redirect.name) != 0) continue;
      if (!write_slot(module, module.bias + relocation.r_offset, redirect.function)) return false;
    }
  }
  return true;
}

}  // namespace

bool redirect_imports(const LoadedModule& module, std::span<const Redirect> redirects) {
  return redirect_in(module, DT_JMPREL, DT_PLTRELSZ, redirects) && redirect_in(module, DT_RELA, DT_RELASZ, redirects);
}

}  // namespace memtrace::runtime
