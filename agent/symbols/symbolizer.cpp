#include "agent/symbols/symbolizer.h"

#include <fmt/core.h>

#include "agent/symbols/debug_info.h"
#include "agent/symbols/demangle.h"
#include "share/lib/elf/elf_file.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMaxSearchedFiles = 20'000;

bool has_lines(const std::unique_ptr<elf::ElfFile>& file) {
  std::uint64_t shift = 0;
  return file && file->debug_info(shift) != nullptr;
}

// Under its own name or its id if possible, but an unstripped copy may have any name.
std::unique_ptr<elf::ElfFile> search_for(const wire::Module& module, const std::vector<std::string>& search_dirs) {
  const std::string& id = module.id();
  const std::string name = fs::path(module.path()).filename();
  const std::string stem = name.substr(0, name.find('.'));
  std::unique_ptr<elf::ElfFile> best;
  const auto is_enough = [&](const fs::path& place) {
    if (auto file = elf::ElfFile::open(place, id, search_dirs)) best = std::move(file);
    return has_lines(best);
  };
  for (const fs::path folder : search_dirs) {
    if (is_enough(folder / name)) return best;
    if (id.size() > 2 && is_enough(folder / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"))) return best;
    std::error_code error;
    std::size_t seen = 0;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
         !error && entry != end && ++seen < kMaxSearchedFiles; entry.increment(error)) {
      const bool is_likely =
          entry->path().filename().string().starts_with(stem) || (entry.depth() == 0 && !name.starts_with("lib"));
      if (is_likely && is_enough(entry->path())) return best;
    }
  }
  return best;
}

std::unique_ptr<elf::ElfFile> find_file(const wire::Module& module, const wire::NameRequest& request) {
  const fs::path path = module.path();
  const std::vector<std::string> search_dirs(request.search_dirs().begin(), request.search_dirs().end());
  if (auto file = search_for(module, search_dirs)) return file;
  if (auto file = elf::ElfFile::open(path, module.id(), search_dirs)) return file;
  std::vector<fs::path> places;
  // It is in another mount namespace, or has been replaced. Only root may follow the links in map_files.
  for (const int pid : request.pids()) {
    const fs::path process = fmt::format("/proc/{}", pid);
    places = {process / "root" / path.relative_path(), process / "exe"};
    for (const std::string& name : os::names_in(process / "map_files")) {
      std::error_code ignored;
      const fs::path link = process / "map_files" / name;
      if (fs::read_symlink(link, ignored).string().ends_with(" (deleted)")) places.push_back(link);
    }
    for (const fs::path& place : places) {
      if (auto file = elf::ElfFile::open(place, module.id(), search_dirs)) return file;
    }
  }
  return nullptr;
}

// No site is ever in them, and inflating their debug information would take longer than a short job.
bool lines_are_of_no_use(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with("libc.so") || name.starts_with("ld-linux");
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

wire::Names name_addresses(const wire::NameRequest& request) {
  wire::Names names;
  for (const wire::NameRequest::Wanted& wanted : request.wanted()) {
    wire::Names::InModule& answer = *names.add_modules();
    answer.set_id(wanted.module().id());
    if (const auto file = find_file(wanted.module(), request)) {
      name_in(*file, wanted, answer);
    } else {
      answer.set_problem("deleted or rebuilt");
    }
  }
  return names;
}

}  // namespace memtrace::agent
