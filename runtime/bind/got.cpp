#include "runtime/bind/got.h"

#include <sys/mman.h>
#include <sys/syscall.h>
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

int protection_at(const LoadedModule& module, std::uintptr_t page, std::uintptr_t page_size, std::uintptr_t address) {
  const auto* relro = segment_of_type(module, PT_GNU_RELRO);
  if (relro != nullptr && address >= module.bias + relro->p_vaddr &&
      page + page_size <= module.bias + relro->p_vaddr + relro->p_memsz) {
    return PROT_READ;
  }
  const ElfW(Word) flags = module.segment_at(address)->p_flags;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

bool write_word(const LoadedModule& module, std::uintptr_t address, void* value) {
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = address & ~(page_size - 1);
  const int protection = protection_at(module, page, page_size, address);
  const bool read_only = (protection & PROT_WRITE) == 0;
  if (read_only && syscall(SYS_mprotect, page, page_size, protection | PROT_WRITE) != 0) return false;
  __atomic_store_n(reinterpret_cast<void**>(address), value, __ATOMIC_RELAXED);
  if (read_only) syscall(SYS_mprotect, page, page_size, protection);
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
      if (!write_word(module, module.bias + relocation.r_offset, redirect.function)) return false;
    }
  }
  return true;
}

}  // namespace

bool redirect_imports(const LoadedModule& module, std::span<const Redirect> redirects) {
  return redirect_in(module, DT_JMPREL, DT_PLTRELSZ, redirects) && redirect_in(module, DT_RELA, DT_RELASZ, redirects);
}

void withdraw_exports(const LoadedModule& module, const char* prefix) {
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  const ElfW(Word) count = dynamic_table<ElfW(Word)>(module, DT_HASH)[1];
  for (const auto& symbol : std::span(dynamic_table<ElfW(Sym)>(module, DT_SYMTAB), count)) {
    if (std::strncmp(names + symbol.st_name, prefix, std::strlen(prefix)) != 0) continue;
    write_word(module, reinterpret_cast<std::uintptr_t>(&symbol.st_value), nullptr);  // lookup skips a value of 0
  }
}

}  // namespace memtrace::runtime
