#include "agent/symbols/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "agent/symbols/demangle.h"

namespace memtrace::agent {
namespace {

constexpr int kMaxNesting = 256;

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

template <typename Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
}

bool is_fortran(Dwarf_Die& unit) {
  constexpr std::array kFortran{DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95, DW_LANG_Fortran03,
                                DW_LANG_Fortran08};
  return std::ranges::count(kFortran, dwarf_srclang(&unit)) != 0;
}

// The function, then each call that is inlined into it at the address.
std::vector<Dwarf_Die> calls_at(Dwarf_Die function, std::uint64_t address) {
  std::vector<Dwarf_Die> calls{function};
  std::optional<Dwarf_Die> scope = function;
  for (int depth = 0; scope && depth < kMaxNesting; ++depth) {
    for_each_child(*std::exchange(scope, std::nullopt), [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      if (scope || (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)) return;
      if (dwarf_haspc(&child, address) <= 0) return;
      scope = child;
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    });
  }
  return calls;
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  const char* directory = text_of(unit, DW_AT_comp_dir);
  // A relative one is left by -ffile-prefix-map, and libdw has put it in front already.
  const std::filesystem::path base = directory != nullptr && *directory == '/' ? directory : "";
  return (base / file).lexically_normal();
}

const char* call_file(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrcfiles(&unit, &files, &count) != 0) return nullptr;
  return dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr);
}

std::string function_name(Dwarf_Die& call, const char* symbol, bool fortran) {
  if (const char* linkage = text_of(call, DW_AT_linkage_name)) return demangle(linkage, fortran);
  if (symbol != nullptr) return demangle(symbol, fortran);
  const char* name = text_of(call, DW_AT_name);
  return name == nullptr ? "" : name;
}

}  // namespace

DebugInfo::DebugInfo(Dwarf* dwarf) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    add_spans(die, units_);
  }
  std::ranges::sort(units_, {}, &Span::start);
}

void DebugInfo::add_spans(Dwarf_Die die, std::vector<Span>& spans) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start > 1 && start < end) spans.push_back({start, end, die});  // code that the linker dropped is at 0 or 1
  }
}

const DebugInfo::Span* DebugInfo::span_at(const std::vector<Span>& spans, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::start);
  return after != spans.begin() && address < (after - 1)->end ? &*(after - 1) : nullptr;
}

void DebugInfo::index_functions(Dwarf_Die parent, Unit& unit, int depth) {
  if (depth == kMaxNesting) return;
  for_each_child(parent, [&](Dwarf_Die child) {
    if (dwarf_tag(&child) == DW_TAG_subprogram) {
      add_spans(child, unit.functions);
      const char* name = dwarf_hasattr(&child, DW_AT_main_subprogram) != 0 ? dwarf_diename(&child) : nullptr;
      if (name != nullptr && unit.main_program.empty()) unit.main_program = name;
    }
    index_functions(child, unit, depth + 1);
  });
}

const DebugInfo::Unit& DebugInfo::index_of_unit(Dwarf_Die unit) {
  const auto [entry, is_new] = indexes_.try_emplace(unit.addr);
  if (is_new) {
    index_functions(unit, entry->second, 0);
    std::ranges::sort(entry->second.functions, {}, &Span::start);
  }
  return entry->second;
}

std::vector<Symbol> DebugInfo::symbols_at(std::uint64_t address, const char* symbol) {
  const Span* found = span_at(units_, address);
  if (found == nullptr) return {};
  Dwarf_Die unit = found->die;
  const bool fortran = is_fortran(unit);
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  dwarf_lineno(row, &line);
  Symbol at{"", full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), line};

  const Unit& index = index_of_unit(unit);
  const Span* function = span_at(index.functions, address);
  if (function == nullptr) return {{symbol == nullptr ? "" : demangle(symbol, fortran), at.file, at.line}};

  std::vector<Symbol> symbols;
  std::vector<Dwarf_Die> calls = calls_at(function->die, address);
  for (; !calls.empty(); calls.pop_back()) {
    Dwarf_Die& call = calls.back();
    at.function = function_name(call, calls.size() == 1 ? symbol : nullptr, fortran);
    if (at.function == "MAIN__" && !index.main_program.empty()) at.function = index.main_program;
    symbols.push_back(at);
    at.file = full_path(unit, call_file(unit, call));
    at.line = static_cast<std::int64_t>(number_of(call, DW_AT_call_line));
  }
  return symbols;
}

}  // namespace memtrace::agent
