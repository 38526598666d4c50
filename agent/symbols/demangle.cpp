#include "agent/symbols/demangle.h"

#include <cstdlib>
#include <memory>
#include <optional>

#include "share/lib/protocol/limits.h"

// From libiberty, which GCC may install without its header.
extern "C" char* cplus_demangle_v3(const char* mangled, int options);

namespace memtrace::agent {
namespace {

constexpr int kNoRecursionLimit = 1 << 18;  // DMGL_NO_RECURSE_LIMIT

std::optional<std::string> demangle_cxx(const std::string& symbol) {
  // The demangler's stack grows with the name, and its own limit refuses real template names.
  if (!symbol.starts_with("_Z") || symbol.size() > protocol::kMaxNameBytes / 2) return std::nullopt;
  const std::unique_ptr<char, decltype(&std::free)> name(cplus_demangle_v3(symbol.c_str(), kNoRecursionLimit),
                                                         std::free);
  if (name == nullptr) return std::nullopt;
  std::string text = name.get();
  for (std::size_t tag = 0; (tag = text.find("[abi:", tag)) != std::string::npos;) {
    text.erase(tag, text.find(']', tag) - tag + 1);
  }
  return text;
}

// gfortran's __module_MOD_name, or Intel's module_mp_name_.
std::optional<std::string> demangle_module_procedure(const std::string& symbol, bool fortran) {
  if (const std::size_t split = symbol.find("_MOD_");
      symbol.starts_with("__") && split != std::string::npos && split > 2) {
    return symbol.substr(2, split - 2) + "::" + symbol.substr(split + 5);
  }
  if (const std::size_t split = symbol.find("_mp_"); fortran && symbol.ends_with('_') && split < symbol.size() - 5) {
    return symbol.substr(0, split) + "::" + symbol.substr(split + 4, symbol.size() - split - 5);
  }
  return std::nullopt;
}

}  // namespace

std::string demangle(std::string symbol, bool fortran) {
  symbol.erase(std::min(symbol.size(), symbol.find_first_of(".@", 1)));
  if (auto name = demangle_cxx(symbol)) return *name;
  if (auto name = demangle_module_procedure(symbol, fortran)) return *name;
  if (fortran && symbol.size() > 1 && symbol.ends_with('_') && !symbol.ends_with("__")) symbol.pop_back();
  return symbol;
}

}  // namespace memtrace::agent
