#include "runtime/bind/rebind.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstring>
#include <utility>

#include "runtime/bind/dynamic.h"
#include "runtime/bind/loaded_modules.h"

namespace memtrace::runtime {
namespace {

// Stops once `visit` returns true. No module comes or goes meanwhile.
template <typename Visit>
void for_each_module(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        const LoadedModule module{info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
        return (*static_cast<Visit*>(data))(module, info->dlpi_adds) ? 1 : 0;
      },
      &visit);
}

// The symbols that may have this name, as indexes from the first to one past the last.
std::pair<std::uint32_t, std::uint32_t> candidates(const LoadedModule& module, const char* name) {
  const auto* table = dynamic_table<std::uint32_t>(module, DT_GNU_HASH);
  if (table == nullptr) {
    const auto* old_table = dynamic_table<std::uint32_t>(module, DT_HASH);
    return {0, old_table == nullptr ? 0 : old_table[1]};
  }
  std::uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + static_cast<unsigned char>(*letter);
  const std::uint32_t* buckets = table + 4 + table[2] * sizeof(ElfW(Addr)) / sizeof *table;
  const std::uint32_t first = table[0] == 0 ? 0 : buckets[hash % table[0]];
  if (first == 0) return {0, 0};
  std::uint32_t last = first;
  while ((buckets[table[0] + last - table[1]] & 1) == 0) ++last;
  return {first, last + 1};
}

// A function may be defined once for each version of it.
template <typename Visit>
void for_each_definition(const LoadedModule& module, const char* name, Visit visit) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  for (auto [index, end] = candidates(module, name); index < end; ++index) {
    const auto& symbol = symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_value == 0 || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    if (std::strcmp(names + symbol.st_name, name) == 0)
      visit(symbol, reinterpret_cast<void*>(module.bias + symbol.st_value));
  }
}

void rebind_in(const LoadedModule& module, std::span<const Swap> swaps) {
  for_each_import(module, [&](const ElfW(Rela) & relocation) {
    const std::uintptr_t slot = module.bias + relocation.r_offset;
    if (slot % sizeof(void*) != 0 || module.segment_at(slot + sizeof(void*) - 1) == nullptr) return;
    void* const bound = *reinterpret_cast<void**>(slot);
    for (const Swap& swap : swaps) {
      if (swap.from != bound) continue;
      write_word(module, slot, reinterpret_cast<std::uintptr_t>(swap.to));
      return;
    }
  });
}

}  // namespace

LoadedModule first_to_define(const char* function) {
  const char* own = module_at(reinterpret_cast<void*>(&first_to_define)).name;
  LoadedModule found;
  for_each_module([&](const LoadedModule& module, auto) {
    if (module.name != own && definition_in(module, function) != nullptr) found = module;
    return found.name != nullptr;
  });
  return found;
}

void* definition_in(const LoadedModule& module, const char* function) {
  void* found = nullptr;
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* versions = dynamic_table<ElfW(Versym)>(module, DT_VERSYM);
  for_each_definition(module, function, [&](const ElfW(Sym) & symbol, void* address) {
    const bool is_superseded = versions != nullptr && (versions[&symbol - symbols] & 0x8000) != 0;
    if (found == nullptr || !is_superseded) found = address;
  });
  return found;
}

void redefine(const LoadedModule& module, const char* function, Swap swap) {
  for_each_definition(module, function, [&](const ElfW(Sym) & symbol, void* address) {
    if (address != swap.from) return;
    write_word(module, reinterpret_cast<std::uintptr_t>(&symbol.st_value),
               reinterpret_cast<std::uintptr_t>(swap.to) - module.bias);
  });
}

void rebind_imports(std::span<const Swap> swaps) {
  const char* own = module_at(reinterpret_cast<void*>(&rebind_imports)).name;
  // A module that another thread is still relocating must not have its pages protected. dladdr waits for that thread,
  // so the modules are safe if none has been added since before it.
  for (bool settled = false; !settled;) {
    unsigned long long loads = 0;
    for_each_module([&](const LoadedModule&, auto adds) { return (loads = adds, true); });
    Dl_info ignored;
    dladdr(reinterpret_cast<void*>(&rebind_imports), &ignored);
    for_each_module([&](const LoadedModule& module, auto adds) {
      settled = adds == loads;
      const bool is_loader = module.bias == getauxval(AT_BASE) && module.name[0] != '\0';
      if (settled && module.name != own && !is_loader) rebind_in(module, swaps);
      return !settled;
    });
  }
}

}  // namespace memtrace::runtime
