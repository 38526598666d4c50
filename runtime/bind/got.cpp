#include "runtime/bind/got.h"

#include <array>
#include <cstring>

#include "runtime/bind/dynamic.h"

namespace memtrace::runtime {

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
