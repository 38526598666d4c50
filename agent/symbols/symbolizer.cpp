#include "agent/symbols/symbolizer.h"

#include "agent/symbols/debug_info.h"
#include "agent/symbols/demangle.h"
#include "agent/symbols/module_files.h"
#include "runtime/layout/libraries.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

// No site is ever in them, and inflating their debug information would take longer than a short job.
bool lines_are_of_no_use(const fs::path& path) {
  const std::string name = path.filename();
  return layout::kLibc.has_start_of(name) || layout::kLoader.has_start_of(name);
}

std::string within_limit(const std::string& name) {
  return name.size() <= protocol::kMaxNameBytes ? name : name.substr(0, protocol::kMaxNameBytes) + "...(cut)";
}

void name_in(const elf::ElfFile& file, const wire::NameRequest::Wanted& wanted, wire::Names::InModule& names) {
  std::uint64_t shift = 0;
  std::optional<DebugInfo> debug;
  if (Dwarf* dwarf = lines_are_of_no_use(wanted.module().path()) ? nullptr : file.debug_info(shift))
    debug.emplace(dwarf);
  if (!debug) names.set_problem("no debug information");

  for (const std::uint64_t address : wanted.addresses()) {
    const std::uint64_t call = address - 1;  // a return address may be the next line's, or the next function's
    const char* linker_name = file.symbol_at(call);
    std::vector<Symbol> symbols = debug ? debug->symbols_at(call + shift, linker_name) : std::vector<Symbol>();
    if (symbols.empty() && linker_name != nullptr)
      symbols.push_back({demangle(linker_name, file.links_fortran()), "", 0});
    wire::Names::Address& entry = *names.add_addresses();
    entry.set_address(address);
    for (const Symbol& symbol : symbols) {
      wire::Names::Symbol& message = *entry.add_symbols();
      message.set_function(within_limit(symbol.function));
      message.set_file(within_limit(symbol.file));
      message.set_line(symbol.line);
    }
  }
}

}  // namespace

wire::Names name_addresses(const wire::NameRequest& request, std::vector<container::Image> images) {
  ModuleFiles files(request, std::move(images));
  wire::Names names;
  for (const wire::NameRequest::Wanted& wanted : request.wanted()) {
    wire::Names::InModule& answer = *names.add_modules();
    answer.set_id(wanted.module().id());
    if (const auto file = files.find(wanted.module())) {
      name_in(*file, wanted, answer);
    } else {
      answer.set_problem(files.why_not_found());
    }
  }
  return names;
}

}  // namespace memtrace::agent
