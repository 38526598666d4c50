// Functions, files and lines from DWARF, inlined calls included.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <vector>

#include "share/lib/profile/facts.h"

namespace memtrace::agent {

class DebugInfo {
 public:
  explicit DebugInfo(Dwarf* dwarf);

  // Innermost first; empty if the address is not covered.
  // `symbol` is the linker's name there, or null. It has the scopes that DWARF leaves off a local function's name.
  std::vector<Symbol> symbols_at(std::uint64_t address, const char* symbol);

 private:
  struct Span {
    std::uint64_t start;
    std::uint64_t end;
    Dwarf_Die die;
  };
  struct Unit {
    std::vector<Span> functions;
    std::string main_program;  // of Fortran
  };

  static void add_spans(Dwarf_Die die, std::vector<Span>& spans);
  static const Span* span_at(const std::vector<Span>& spans, std::uint64_t address);
  static void index_functions(Dwarf_Die parent, Unit& unit, int depth);
  const Unit& index_of_unit(Dwarf_Die unit);

  // Our own indexes, since clang writes no address table, and libdw's search misses functions in Fortran modules.
  std::vector<Span> units_;
  std::map<const void*, Unit> indexes_;
};

}  // namespace memtrace::agent
