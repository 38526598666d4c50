#include "runtime/bind/got.h"

#include <array>
#include <cstring>

#include "runtime/bind/dynamic.h"

namespace memtrace::runtime {

bool redirect_imports(const LoadedModule& module, std::span<const Redirect> redirects) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  bool written = true;
  for_each_import(module, [&](const ElfW(Rela) & relocation) {
    const auto& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    for (const Redirect& redirect : redirects) {
      if (symbol.st_shndx != SHN_UNDEF || std::strcmp(names + symbol.st_name, redirect.name) != 0) continue;
      written &=
          write_word(module, module.bias + relocation.r_offset, reinterpret_cast<std::uintptr_t>(redirect.function));
    }
  });
  return written;
}

void withdraw_exports(const LoadedModule& module, const char* prefix) {
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  const ElfW(Word) count = dynamic_table<ElfW(Word)>(module, DT_HASH)[1];
  std::array<std::uintptr_t, 64> values{};  // more than the runtime exports
  std::size_t found = 0;
  for (const auto& symbol : std::span(dynamic_table<ElfW(Sym)>(module, DT_SYMTAB), count)) {
    if (found < values.size() && std::strncmp(names + symbol.st_name, prefix, std::strlen(prefix)) == 0)
      values[found++] = reinterpret_cast<std::uintptr_t>(&symbol.st_value);
  }
  write_words(module, std::span(values).first(found), 0);  // lookup skips a value of 0
}

}  // namespace memtrace::runtime
